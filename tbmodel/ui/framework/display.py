"""Render text, figures and downloads. Text from a user or a bundle is never interpreted as Markdown."""

import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import streamlit as st

from tbmodel.language import ENGLISH, N_, _, get_language, speaking
from tbmodel.reporting.common.charts import PLOTLY_CONFIG
from tbmodel.reporting.common.display_table import DisplayTable
from tbmodel.reporting.common.export import to_csv
from tbmodel.reporting.common.html import render_macro_html
from tbmodel.ui.framework.markdown_texts import MARKDOWN_TEXTS

UPLOAD_RETENTION_NOTE = N_(
    "The file is held in memory until shortly after you close this tab, and is never stored or sent on."
)
MIME_TYPES = {
    ".csv": "text/csv",
    ".toml": "application/toml",
    ".tbmodel": "application/octet-stream",
    ".html": "text/html",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def render_macro(macro_name: str, *args: Any, template: str = "parts.html") -> None:
    """Render the macro `macro_name` of `template` with `args` as HTML. Empty output creates no element."""
    if html := render_macro_html(macro_name, *args, source=template).strip():
        st.html(html)


def render_notice(message: str, level: str = "info") -> None:
    """Render `message` in a box that is styled for `level`, such as "info", "warn" or "stop"."""
    render_macro("render_notice", message, level)


def render_table(table: DisplayTable) -> None:
    """Render `table` as HTML, or nothing if it has no rows."""
    render_macro("render_table", table)


def render_text(text: str) -> None:
    """Render `text` as an escaped paragraph."""
    render_macro("render_text", text)


def render_caption(text: str) -> None:
    """Render `text` as an escaped paragraph in small type."""
    render_macro("render_text", text, "small")


def render_markdown(text_key: str) -> None:
    """Render the translation of `MARKDOWN_TEXTS[text_key]`."""
    st.markdown("\n\n".join(_(paragraph) for paragraph in MARKDOWN_TEXTS[text_key]))


def escape_markdown(label: str) -> str:
    """Escape the Markdown syntax in `label`. Streamlit always parses widget labels as Markdown."""
    return re.sub(r"([\\`*_\[\]<>~$:#&|])", r"\\\1", label)


def hash_key(text: str) -> str:
    """Return a hexadecimal hash of `text`, for use in a container key, which becomes a CSS class name."""
    return f"{zlib.crc32(text.encode()):x}"


def render_figure(figure: Any, title: str) -> None:
    """Render the Plotly `figure` under `title`, which is also its alternative text."""
    st.html(render_macro_html("render_text", title, "figure-title"))
    st.plotly_chart(figure, theme=None, config=PLOTLY_CONFIG, key=f"figure-{title}", alt=title)


def create_lazy_expander(title: str, expanded: bool = False) -> Any:
    """Create an expander that reruns the page when toggled. Render its content only while `.open` is true."""
    return st.expander(title, expanded, key=f"expander-{title}", on_change="rerun")


def render_download(label: str, file_name: str, build_content: Callable[[], bytes | str], key: str = "") -> None:
    """Render a download button that calls `build_content` when it is clicked.

    `key` defaults to `file_name`. Pass it when `file_name` depends on user input.
    """
    language = get_language()

    def build_file() -> bytes | str:
        try:
            with speaking(language):  # this runs in a server thread, outside the session
                return build_content()
        except Exception as error:  # Streamlit logs the message, which may contain patient data
            raise RuntimeError(f"{type(error).__name__} while building {file_name}") from None

    st.download_button(
        label,
        build_file,
        file_name,
        MIME_TYPES[Path(file_name).suffix],
        key=f"download-{key or file_name}",
        on_click="ignore",
        icon=":material/download:",
    )


def render_csv_download(label: str, file_stem: str, build_frame: Callable[[], Any], in_english: bool = False) -> None:
    """Render a download button for the data frame that `build_frame` returns, as `file_stem`.csv.

    Set `in_english` for a table that is also displayed, so that the file's headers do not depend on the language.
    """

    def build_csv() -> bytes:
        with speaking(ENGLISH if in_english else None):
            return to_csv(build_frame(), for_spreadsheet=True)

    render_download(label, f"{file_stem}.csv", build_csv)
