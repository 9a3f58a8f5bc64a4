"""The `app` command, which starts the Streamlit server."""

import gc
import ipaddress
import os
import socket
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from tbmodel.cli.options import Subparsers, add_command
from tbmodel.cli.output import print_notice
from tbmodel.errors import InputError
from tbmodel.language import _

if TYPE_CHECKING:
    from tbmodel.ui.state.app_config import AppConfig

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
WILDCARD_TO_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def _validate_port(address: str, port: int) -> None:
    """Raise InputError if a server cannot bind to `address` and `port`."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        socket.create_server((address, port), family=family).close()
    except OSError, OverflowError:
        message = _("Cannot listen on %(address)s, port %(port)d: it is in use or not allowed. Try another --port.")
        raise InputError(message % {"address": address, "port": port}) from None


def _validate_xray_config(config: AppConfig) -> None:
    """Load the configured reader study, X-ray model and site, so that an invalid one raises before serving."""
    if config.reader_study:
        from tbmodel.xray.reader_study.store import ReaderStudyStore

        ReaderStudyStore(config.reader_study)
    if config.xray_model or config.xray_site:
        from tbmodel.xray import require_inference_extra

        require_inference_extra()
        from tbmodel.xray.ensemble import load_ensemble_and_site

        load_ensemble_and_site(config.xray_model, config.xray_site)


def get_allowed_hosts(address: str, extra_hosts: Sequence[str]) -> list[str]:
    """Return the Host header values that a server on `address` accepts.

    On a loopback address only local names and `extra_hosts` are accepted, to prevent DNS rebinding. On another address
    only the operator knows the network's names, so every host is accepted unless `extra_hosts` lists them.
    """
    try:
        is_loopback = ipaddress.ip_address(address).is_loopback
    except ValueError:
        is_loopback = address.lower() == "localhost"
    if is_loopback or extra_hosts:
        return [*LOOPBACK_HOSTS, address, *extra_hosts]
    return ["*"]


def build_app_url(address: str, port: int) -> str:
    """Return the URL at which a browser on this computer reaches a server that listens on `address` and `port`."""
    host = WILDCARD_TO_LOOPBACK.get(address, address)
    if ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{port}"


def _parse_host_name(text: str) -> str:
    """Return the host name in `text`, which may be a bare name or a full URL."""
    url = text if "//" in text else f"//{text}"
    return urlsplit(url).hostname or text


def run_app(
    port: int = 8501,
    address: str = "127.0.0.1",
    hosts: Sequence[str] = (),
    open_browser: bool = False,
    **config_values: Any,
) -> None:
    """serve the app"""
    from streamlit import cli_util
    from streamlit.web import cli

    from tbmodel.paths import APP_ROOT, resolve_model_path
    from tbmodel.ui.framework.server_patches import apply_privacy_patches
    from tbmodel.ui.state.app_config import CONFIG_ENV_VAR, AppConfig

    if "models" in config_values:
        config_values["models"] = [resolve_model_path(path).resolve() for path in config_values["models"]]
    if "save_models" in config_values:
        config_values["save_models"] = config_values["save_models"].resolve()
    config = AppConfig(**config_values)
    for message in config.load_catalog().load_errors:  # report these at startup, not in the browser
        print_notice(message)
    _validate_xray_config(config)
    _validate_port(address, port)
    os.environ[CONFIG_ENV_VAR] = config.model_dump_json()
    apply_privacy_patches()
    gc.freeze()  # exempt startup objects from garbage collection; session objects are still collected
    gc.set_threshold(700)
    flags = [f"--server.port={port}", f"--server.address={address}"]
    flags += [f"--server.allowedHosts={name}" for name in get_allowed_hosts(address, hosts)]
    if open_browser:
        threading.Timer(1.5, cli_util.open_browser, [build_app_url(address, port)]).start()
    cli.main(["run", str(APP_ROOT / "app.py"), *flags], prog_name="streamlit")


def add_commands(commands: Subparsers) -> None:
    """Add the command `app`."""
    command = add_command(commands, "app", run_app, "--setting", "--regimen", "--clinical")
    command.add_argument("--port", type=int, metavar="N", help="default 8501")
    command.add_argument("--address", help="default 127.0.0.1, which no other computer can reach")
    command.add_argument(
        "--allow-host",
        dest="hosts",
        type=_parse_host_name,
        action="append",
        metavar="NAME",
        help="a name by which users reach the app, such as a proxy's; may be repeated",
    )
    command.add_argument(
        "--models",
        type=Path,
        action="append",
        metavar="DIR",
        help="a bundle, a .tbmodel file or a directory of them, in place of the shipped ones; may be repeated",
    )
    command.add_argument(
        "--save-models", type=Path, metavar="DIR", help="let any user save a model here, where it is served to all"
    )
    command.add_argument("--xray-model", type=Path, metavar="DIR", help="default: the shipped X-ray model")
    command.add_argument(
        "--xray-site", type=Path, metavar="DIR", help="this site's threshold, from xray validate --out"
    )
    command.add_argument("--reader-study", type=Path, metavar="DIR", help="serve this reader study, and no other page")
    command.add_argument("--open", dest="open_browser", action="store_true", help="open a browser")
