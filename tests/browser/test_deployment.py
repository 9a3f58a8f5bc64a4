"""Deployment: from a wheel, with user-trained models, behind nginx, and under `streamlit run`."""

import re
import shlex
import shutil
import socket
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect
from streamlit.runtime.uploaded_file_manager import UploadedFileRec
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import tbmodel
from tbmodel.tables.reader import Upload
from tbmodel.ui.state.upload_state import UploadState
from tests.support.browser.driver import (
    fill_field,
    find_free_port,
    navigate_to,
    open_session,
    press_slider,
    serve_app,
    upload_file,
)
from tests.support.environment import REPOSITORY_ROOT, require_or_skip
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

# Prints the package's path, and runs the CLI as if the X-ray extra were not installed.
CLI_WITHOUT_XRAY_SCRIPT = """
import sys
import tbmodel
print(tbmodel.__file__, flush=True)
sys.modules["onnxruntime"] = None
from tbmodel.cli.main import main
main()
"""

# The names come from the classes, so that a rename cannot leave the script counting nothing.
UPLOAD_CLASS_NAMES = {cls.__name__ for cls in (UploadState, Upload, UploadedFileRec)}
# Runs Streamlit's CLI with a thread that logs the number of live instances of those classes.
COUNT_UPLOAD_OBJECTS_SCRIPT = f"""
import gc, threading, time
from streamlit.web.cli import main
SAMPLE_INTERVAL_SECONDS = 1
CLASS_NAMES = {UPLOAD_CLASS_NAMES!r}
def log_object_counts():
    while True:
        object_count = sum(type(instance).__name__ in CLASS_NAMES for instance in gc.get_objects())
        print("object_count", object_count, flush=True)
        time.sleep(SAMPLE_INTERVAL_SECONDS)
threading.Thread(target=log_object_counts, daemon=True).start()
main()
"""


def test_wheel_serves_pages_on_loopback_without_xray_extra(browser, tmp_path):
    build_command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build_command, cwd=REPOSITORY_ROOT, check=True, capture_output=True)
    [wheel_path] = tmp_path.glob("*.whl")
    install_directory = tmp_path / "installed"
    with zipfile.ZipFile(wheel_path) as wheel:
        wheel.extractall(install_directory)
    command = [sys.executable, "-c", CLI_WITHOUT_XRAY_SCRIPT, "app", "--port"]
    with serve_app("--setting", "MDA", command=command, env={"PYTHONPATH": str(install_directory)}) as server:
        page = open_session(browser, f"{server.url}/patient")
        fill_field(page, "Age", 40)
        expect(page.locator(".risk")).to_contain_text("Republic of Moldova")
        navigate_to(page, "X-ray")
        expect(page.locator(".notice")).to_contain_text(re.compile("make xray|setup xray"))
        assert str(tmp_path) in server.log
        assert "External URL" not in server.log
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", server.port))


def write_guide_input_files():
    """Write the three files that docs/your-own-data.md uses to the working directory."""
    export_headers = {"age": "Age at diagnosis", "flq": "FQ DST"}
    export = tbmodel.simulate(400, 3).rename(columns=export_headers).replace({"male": 1, "female": 2})
    export.assign(HIV=["yes", "no"] * 200).to_csv("export.csv", sep=";", index=False)
    next_year_export = tbmodel.simulate(400, 4, population_seed=3).rename(columns=export_headers)
    next_year_export.assign(HIV="no").to_csv("next-year.csv", index=False)
    next_year_export.drop(columns="FQ DST").to_csv("waiting.csv", index=False)


def test_own_data_guide_commands_train_and_serve_model(browser, cli):
    guide = (REPOSITORY_ROOT / "docs/your-own-data.md").read_text()
    write_guide_input_files()
    command_lines = re.findall(r"^tbmodel (.*)", guide, re.MULTILINE)
    draft_command, *commands = map(shlex.split, command_lines)
    assert cli(*draft_command).exit_code == 1
    assert "[values.sex]" in Path("map.toml").read_text()
    Path("map.toml").write_text(re.search(r"```toml\n(.*?)```", guide, re.DOTALL)[1])
    for subcommand, *arguments in commands:
        if subcommand == "app":
            continue
        if subcommand in ("train", "update"):
            arguments += ["--bootstraps", 5, "--jobs", 1]
        result = cli(subcommand, *arguments)
        assert result.exit_code == 0, result.stderr
    app_arguments = next(arguments for subcommand, *arguments in commands if subcommand == "app")
    # The server runs in another directory, so paths must be absolute.
    app_arguments = [Path(argument).resolve() if Path(argument).exists() else argument for argument in app_arguments]
    with serve_app(*app_arguments) as server:
        page = open_session(browser, f"{server.url}/patient")
        expect(page.get_by_role("combobox", name="Living with HIV")).to_be_visible()
        fill_field(page, "Age", 40)
        expect(page.locator(".meaning")).to_contain_text("This is the programme's λ")
        press_slider(page, "ArrowRight")
        expect(page.locator(".meaning")).to_contain_text("The slider has left the programme's λ of 3")


def write_nginx_config(directory, port, app_port):
    """Write docs/nginx.conf, adapted to run in the foreground from `directory`, and return its path."""
    site_config = (REPOSITORY_ROOT / "docs/nginx.conf").read_text()
    replacements = {"/etc/tbmodel": directory, "listen 443": f"listen 127.0.0.1:{port}", "8501": app_port}
    for documented_value, test_value in replacements.items():
        site_config = site_config.replace(documented_value, str(test_value))
    temp_path_prefixes = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temp_path_directives = "".join(f"{prefix}_temp_path {directory};" for prefix in temp_path_prefixes)
    config_path = directory / "nginx.conf"
    config_path.write_text(
        f"daemon off; master_process off; pid {directory}/pid; events {{}} "
        f"http {{ access_log off; {temp_path_directives} {site_config} }}"
    )
    return config_path


def test_nginx_config_requires_authentication_and_proxies_uploads_over_tls(browser, app, tmp_path):
    nginx_path = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    require_or_skip(nginx_path and shutil.which("openssl"), "nginx or openssl is not installed")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out certificate.pem"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "users").write_text("clinic:{PLAIN}test-password\n")
    (tmp_path / "list.csv").write_text("age,name\n" + f"40,{'x' * 200}\n" * 6000)
    port = find_free_port()
    config_path = write_nginx_config(tmp_path, port, app.port)
    nginx_process = subprocess.Popen([nginx_path, "-c", config_path, "-e", "stderr"])
    try:
        wait_until(lambda: nginx_process.poll() is not None or (tmp_path / "pid").exists())
        url = f"https://127.0.0.1:{port}/patient_list?setting=own"
        assert browser.new_context(ignore_https_errors=True).request.get(url).status == 401
        credentials = {"username": "clinic", "password": "test-password"}
        page = browser.new_context(ignore_https_errors=True, http_credentials=credentials).new_page()
        page.goto(url)
        upload_file(page, tmp_path / "list.csv")
        expect(page.locator(".tiles .words").first).to_have_text("6,000")
    finally:
        nginx_process.kill()
        nginx_process.wait()


def test_idle_server_frees_uploads_of_expired_session_under_streamlit_run(browser, tmp_path):
    streamlit_arguments = ["run", REPOSITORY_ROOT / "app.py", "--server.disconnectedSessionTTL=1", "--server.port"]
    (tmp_path / "list.csv").write_text("age\n40\n")
    with serve_app(command=[sys.executable, "-c", COUNT_UPLOAD_OBJECTS_SCRIPT, *streamlit_arguments]) as server:
        page = open_session(browser, f"{server.url}/patient_list?setting=own")
        upload_file(page, tmp_path / "list.csv")
        wait_until(lambda: server.log.endswith("object_count 2\n"), timeout=20)  # one UploadState and one Upload
        page.context.close()
        wait_until(lambda: server.log.endswith("object_count 0\n"), timeout=20)
        assert "Error" not in server.log


def is_host_accepted(server, host):
    """Return whether `server` accepts a WebSocket handshake, sent over loopback, with the Host header `host`."""
    with (
        suppress(InvalidStatus),
        socket.create_connection(("127.0.0.1", server.port)) as connection,
        connect(f"ws://{host}/_stcore/stream", sock=connection, subprotocols=["streamlit"], proxy=None),
    ):
        return True
    return False


def test_websocket_accepts_only_loopback_and_allowed_hosts(app):
    assert is_host_accepted(app, "localhost")
    assert is_host_accepted(app, "[::1]")
    assert not is_host_accepted(app, "tb.example")
    with serve_app("--allow-host", "https://tb.example/") as server:
        assert is_host_accepted(server, "localhost")
        assert is_host_accepted(server, "tb.example")
        assert not is_host_accepted(server, "other.example")
