"""Load test on loopback: 50 sessions change λ every three seconds for two minutes, in four rounds.

The clients use Streamlit's websocket protocol directly, because 50 browsers would dominate the measurement.
"""

import asyncio
import random
import re
import time

import numpy as np
import psutil
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import connect

from tests.support.browser.driver import serve_app

SESSION_COUNT = 50
UPDATES_PER_SESSION = 40
UPDATE_INTERVAL_SECONDS = 3.0
RISK_PATTERN = re.compile(r'data-risk="(.*?)"')


class StreamlitClient:
    """A minimal client of the Streamlit websocket protocol, for one page."""

    def __init__(self, socket, page: str) -> None:
        self.socket = socket
        self.page = page
        self.page_hash = ""
        self.widgets: dict[str, tuple[str, str]] = {}  # first word of the label to (widget id, fragment id)

    async def rerun_script(self, values: dict[str, float], fragment_id: str = "") -> str:
        """Set the widgets in `values` by label, request a rerun, and return the HTML that it renders."""
        message = BackMsg()
        state = message.rerun_script
        state.page_name = self.page
        state.page_script_hash = self.page_hash
        state.fragment_id = fragment_id
        state.query_string = "model=moldova&setting=own"
        for label, value in values.items():
            widget = state.widget_states.widgets.add(id=self.widgets[label][0])
            if label == "Trade-off":
                widget.double_array_value.data.append(value)
            else:
                widget.string_value = f"{value:g}"
        await self.socket.send(message.SerializeToString())
        html = ""
        while True:
            reply = ForwardMsg.FromString(await asyncio.wait_for(self.socket.recv(), 60))
            element = reply.delta.new_element
            element_type = element.WhichOneof("type")
            self.page_hash = reply.navigation.page_script_hash or self.page_hash
            assert element_type != "exception"
            if element_type in ("slider", "text_input"):
                widget = getattr(element, element_type)
                self.widgets[widget.label.split()[0]] = (widget.id, reply.delta.fragment_id)
            html += element.html.body
            if reply.HasField("script_finished") and reply.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                return html


async def run_session(port: int, session_index: int) -> list[float]:
    """Return the latency, in seconds, of each λ update of one session.

    Even sessions enter a patient with a unique age, to detect leaks between sessions. Odd ones use the policy page.
    """
    rng = random.Random(session_index)
    page = "policy" if session_index % 2 else "patient"
    latencies = []
    patient = {"Age": 20.0 + session_index} if page == "patient" else {}
    await asyncio.sleep(rng.uniform(0, UPDATE_INTERVAL_SECONDS))
    async with connect(
        f"ws://127.0.0.1:{port}/_stcore/stream", subprotocols=["streamlit"], max_size=None, proxy=None
    ) as socket:
        client = StreamlitClient(socket, page)
        await client.rerun_script({})
        initial_html = await client.rerun_script(patient)
        assert {float(age) for age in re.findall(r"Age: (\d+) years", initial_html)} == set(patient.values())
        for _ in range(UPDATES_PER_SESSION):
            trade_off = rng.randrange(101) / 10
            start_time = time.perf_counter()
            html = await client.rerun_script(patient | {"Trade-off": trade_off}, client.widgets["Trade-off"][1])
            latencies.append(time.perf_counter() - start_time)
            assert f'data-lambda="{trade_off:g}"' in html
            assert "went wrong" not in html
            assert RISK_PATTERN.findall(html) == RISK_PATTERN.findall(initial_html)
            await asyncio.sleep(max(0, UPDATE_INTERVAL_SECONDS - latencies[-1]))
    return latencies


async def run_round(port: int) -> np.ndarray:
    """Run `SESSION_COUNT` concurrent sessions, and return all latencies in seconds."""
    return np.concatenate(
        await asyncio.gather(*(run_session(port, session_index) for session_index in range(SESSION_COUNT)))
    )


def main() -> None:
    with serve_app() as server:
        for ordinal in ("First", "Second", "Third", "Fourth"):
            latencies = asyncio.run(run_round(server.port))
            rss_bytes = psutil.Process(server.process.pid).memory_info().rss
            print(
                f"{ordinal} round: {len(latencies)} responses, each with its own λ and patient; median "
                f"{1000 * np.median(latencies):.0f} ms, 95% within {1000 * np.quantile(latencies, 0.95):.0f} ms; "
                f"{rss_bytes / 1e6:.0f} MB after",
                flush=True,
            )
        assert "Error" not in server.log, server.log
