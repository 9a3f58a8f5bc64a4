"""Patches for Streamlit server behaviour that has no configuration option. Each uses private APIs and has a test."""

import gc
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from starlette.formparsers import MultiPartParser
from streamlit import config, net_util, runtime
from streamlit.runtime import media_file_manager, memory_media_file_storage
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.state import SessionState

from tbmodel.ui.framework.private_apis import verify_private_apis

CLEANUP_INTERVAL_SECONDS = 30


class _RetainedFileMetadata(media_file_manager.MediaFileMetadata):
    """Metadata that retains a download for CLEANUP_INTERVAL_SECONDS.

    Streamlit would delete it after two more runs, which may finish before a slow browser has fetched it.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._creation_time = time.monotonic()

    @property
    def is_marked_for_delete(self) -> bool:
        return time.monotonic() - self._creation_time > CLEANUP_INTERVAL_SECONDS


def remove_uploaded_file(file_id: str) -> None:
    """Delete Streamlit's copy of the upload `file_id`, which it would otherwise retain until the session ends."""
    if script_context := get_script_run_ctx():
        script_context.uploaded_file_mgr.remove_file(script_context.session_id, file_id)  # type: ignore[attr-defined]


def get_connection_monitor() -> tuple[Callable[[], bool], float]:
    """Return a function that reports whether this session is connected, and its disconnect timeout in seconds."""
    script_context = get_script_run_ctx()
    assert script_context is not None
    is_connected = partial(runtime.get_instance().is_active_session, script_context.session_id)
    return is_connected, config.get_option("server.disconnectedSessionTTL")


@contextmanager
def _log_cleanup_errors() -> Iterator[None]:
    """Suppress any exception and log its type, so that the cleanup continues."""
    try:
        yield
    except Exception as error:
        logging.getLogger("tbmodel").error("%s while dropping expired sessions", type(error).__name__)


def _close_expired_sessions(server: Any) -> None:
    """Shut down the expired sessions of `server`, and free their state and orphaned downloads."""
    session_manager = server._session_mgr
    with session_manager._storage_lock:
        expired_sessions = session_manager._session_storage._cache.expire()
    for _, session_info in expired_sessions:
        with _log_cleanup_errors():
            session_info.session.shutdown()
            # Streamlit's event loop retains a reference to the last session that it served.
            session_info.session._session_state = SessionState()
            session_info.session._fragment_storage.clear()
    server.media_file_mgr.remove_orphaned_files()
    # Page closures reference the state in cycles, which an idle server never collects. Every call collects, because
    # another thread may still reference a session at the call that closes it.
    gc.collect()


def _run_cleanup_loop() -> None:
    """Close expired sessions periodically. Streamlit does so only when another session connects or disconnects."""
    while True:
        session_ttl = config.get_option("server.disconnectedSessionTTL")
        time.sleep(min(CLEANUP_INTERVAL_SECONDS, max(session_ttl, 1)))
        with _log_cleanup_errors():
            server = runtime.get_instance()
            server._get_async_objs().eventloop.call_soon_threadsafe(_close_expired_sessions, server)


def apply_privacy_patches() -> None:
    """Patch the server libraries so that no patient data reaches the disk, an outside host or another session.

    Raises DependencyError if an attribute that this module relies on is missing.
    """
    verify_private_apis()
    # An upload above 1 MB would be spooled to a temporary file.
    MultiPartParser.spool_max_size = 2**40
    # A request from an unknown origin would make Streamlit ask an outside host for this machine's address.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    # Downloads above 1 MB would be hashed in part only, so two different files could collide and be served stale.
    memory_media_file_storage._PARTIAL_HASH_THRESHOLD = 2**40  # type: ignore[misc]


@cache
def patch_server() -> None:
    """Apply all patches and start the cleanup thread, once per process, however the server was started."""
    apply_privacy_patches()
    media_file_manager.MediaFileMetadata = _RetainedFileMetadata  # type: ignore[misc]
    if runtime.exists() and type(runtime.get_instance()) is runtime.Runtime:  # AppTest uses a mock runtime
        threading.Thread(target=_run_cleanup_loop, daemon=True).start()
