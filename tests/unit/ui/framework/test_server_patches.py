"""Tests of session cleanup and download retention."""

import threading
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from streamlit.runtime import media_file_manager, memory_media_file_storage

from tbmodel.ui.framework import server_patches


def test_cleanup_loop_continues_after_runtime_and_session_errors(monkeypatch):
    server = MagicMock()
    failing_info = MagicMock()
    healthy_info = MagicMock()
    failing_info.session.shutdown.side_effect = RuntimeError
    server._session_mgr._storage_lock = threading.Lock()
    server._session_mgr._session_storage._cache.expire.return_value = [(1, failing_info), (2, healthy_info)]
    server._get_async_objs().eventloop.call_soon_threadsafe = lambda callback, *args: callback(*args)
    monkeypatch.setattr(server_patches, "runtime", MagicMock(**{"get_instance.side_effect": [RuntimeError, server]}))
    monkeypatch.setattr(server_patches, "time", SimpleNamespace(sleep=MagicMock(side_effect=[None, None, SystemExit])))
    with pytest.raises(SystemExit):
        server_patches._run_cleanup_loop()
    healthy_info.session.shutdown.assert_called_once()


def test_download_is_retained_until_cleanup_interval_expires(monkeypatch):
    monkeypatch.setattr(media_file_manager, "MediaFileMetadata", server_patches._RetainedFileMetadata)
    storage = memory_media_file_storage.MemoryMediaFileStorage("/media")
    file_manager = media_file_manager.MediaFileManager(storage)
    file_id = file_manager.add_deferred(lambda: b"advice", "text/csv", "1")
    file_name = file_manager.execute_deferred(file_id).split("/")[-1]
    for _ in range(3):
        file_manager.remove_orphaned_files()
    assert storage.get_file(file_name).content == b"advice"
    monkeypatch.setattr(server_patches, "CLEANUP_INTERVAL_SECONDS", 0)
    file_manager.remove_orphaned_files()
    with pytest.raises(Exception, match="Bad filename"):
        storage.get_file(file_name)
