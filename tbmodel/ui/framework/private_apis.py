"""Verify the library attributes that the server patches rely on.

Assigning to an attribute that a library has renamed succeeds and has no effect, which would disable a privacy patch.
"""

from pkgutil import resolve_name

from tbmodel.errors import DependencyError
from tbmodel.language import _

# Module or class -> the attributes that are patched, read or called.
REQUIRED_ATTRIBUTES = {
    "starlette.formparsers:MultiPartParser": ("spool_max_size",),
    "streamlit.net_util": ("get_external_ip", "get_internal_ip"),
    "streamlit.runtime.app_session:AppSession": ("_session_state", "_fragment_storage", "shutdown"),
    "streamlit.runtime.caching.ttl_cache:TTLCache": ("expire",),
    "streamlit.runtime.fragment:MemoryFragmentStorage": ("clear",),
    "streamlit.runtime.media_file_manager": ("MediaFileMetadata",),
    "streamlit.runtime.media_file_manager:MediaFileManager": ("remove_orphaned_files",),
    "streamlit.runtime.media_file_manager:MediaFileMetadata": ("is_marked_for_delete",),
    "streamlit.runtime.memory_media_file_storage": ("_PARTIAL_HASH_THRESHOLD",),
    "streamlit.runtime.memory_session_storage:MemorySessionStorage": ("_cache",),
    "streamlit.runtime.memory_uploaded_file_manager:MemoryUploadedFileManager": ("remove_file",),
    "streamlit.runtime.runtime:AsyncObjects": ("eventloop",),
    "streamlit.runtime.runtime:Runtime": ("_session_mgr", "_get_async_objs", "media_file_mgr"),
    "streamlit.runtime.websocket_session_manager:WebsocketSessionManager": ("_storage_lock", "_session_storage"),
}


def _has_attribute(owner_name: str, attribute: str) -> bool:
    """Return whether the module or class `owner_name` defines `attribute`, or assigns it on its instances."""
    try:
        owner = resolve_name(owner_name)
    except ImportError, AttributeError:
        return False
    return attribute in vars(owner) or attribute in getattr(owner, "__static_attributes__", ())


def verify_private_apis() -> None:
    """Raise DependencyError, naming each entry of REQUIRED_ATTRIBUTES that the installed libraries lack."""
    missing_names = [
        f"{owner_name}.{attribute}"
        for owner_name, attributes in REQUIRED_ATTRIBUTES.items()
        for attribute in attributes
        if not _has_attribute(owner_name, attribute)
    ]
    if missing_names:
        message = _(
            "The app is not served, because it cannot protect patient data with these library versions. Missing: %s. "
            "Install the versions in requirements.txt."
        )
        raise DependencyError(message % ", ".join(missing_names))
