"""File access: atomic writes, and checks that an output overwrites neither an input nor a user's own file."""

import os
import re
import secrets
import stat
import sys
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tbmodel.errors import InputError, format_parameter
from tbmodel.language import _

PARTIAL_SUFFIX = ".tbmodel-partial"
FileContent = bytes | Iterable[bytes]


def _compute_mtime_tag(checksum: int) -> int:
    """Map `checksum` to the microsecond field, in [1, 999999], of an unmodified result's modification time.

    Storing the checksum in the timestamp keeps the file's content free of metadata.
    """
    return checksum % 999_999 + 1


def _set_mtime_tag(path: Path, checksum: int) -> None:
    """Set the timestamps of `path` to the previous whole second plus the tag of `checksum`."""
    timestamp_ns = (int(time.time()) - 1) * 10**9 + _compute_mtime_tag(checksum) * 1000
    os.utime(path, ns=(timestamp_ns, timestamp_ns))


def _open_anonymous_file(directory: Path, mode: int) -> int | None:
    """Open an `O_TMPFILE` file, which is deleted if the process is killed. Returns None where unsupported."""
    with suppress(AttributeError, OSError):
        if Path("/proc/self/fd").is_dir():
            return os.open(directory, os.O_TMPFILE | os.O_WRONLY, mode)
    return None


def _link_anonymous_file(descriptor: int, path: Path) -> None:
    """Create a hard link at `path` to the anonymous file open as `descriptor`."""
    directory_descriptor = os.open("/proc/self/fd", os.O_RDONLY)
    try:
        os.link(str(descriptor), path, src_dir_fd=directory_descriptor, follow_symlinks=True)
    finally:
        os.close(directory_descriptor)


def _copy_permissions(source_stat: os.stat_result, path: Path) -> None:
    """Apply the group and mode of `source_stat` to `path`, clearing the group bits if the group cannot be set."""
    with suppress(AttributeError, OSError):
        os.chown(path, -1, source_stat.st_gid)
    mode_mask = 0o777 if path.stat().st_gid == source_stat.st_gid else 0o707
    path.chmod(stat.S_IMODE(source_stat.st_mode) & mode_mask)


def write_atomically(path: Path, content: FileContent, command: str | None = None) -> None:
    """Write `content` to a temporary file and rename it to `path`, preserving a replaced file's permissions.

    With `command`, the modification time encodes a checksum of `command` and `content` for `check_output_file`.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    existing_stat = path.stat() if path.exists() else None
    temporary_path = path.with_name(f".{secrets.token_hex(6)}{PARTIAL_SUFFIX}")
    mode = 0o600 if existing_stat else 0o666
    chunks = [content] if isinstance(content, bytes) else content
    descriptor = _open_anonymous_file(path.parent, mode)
    is_anonymous = descriptor is not None
    try:
        if descriptor is None:
            flags = os.O_CREAT | os.O_EXCL | os.O_WRONLY | getattr(os, "O_BINARY", 0)
            descriptor = os.open(temporary_path, flags, mode)
        with os.fdopen(descriptor, "wb") as stream:
            checksum = zlib.crc32((command or "").encode())
            for chunk in chunks:
                stream.write(chunk)
                checksum = zlib.crc32(chunk, checksum)
            stream.flush()
            os.fsync(stream.fileno())
            if is_anonymous:
                _link_anonymous_file(descriptor, temporary_path)
        if existing_stat:
            _copy_permissions(existing_stat, temporary_path)
        if command:
            _set_mtime_tag(temporary_path, checksum)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and hold an exclusive lock on it, blocking until other writers release theirs.

    No lock is taken on Windows or on network file systems that cannot lock a directory.
    """
    directory.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(directory, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def build_overwrite_error(path: Path) -> InputError:
    """Build the error for an output `path` that exists and must not be replaced."""
    message = _(
        "%(path)s exists and is not an earlier result of this command, as it was written. Choose another %(parameter)s."
    )
    return InputError(message % {"path": path, "parameter": format_parameter("out")})


def check_output_is_not_input(path: Path, inputs: Iterable[object]) -> None:
    """Raise `InputError` if `path` is the same file as one of `inputs`. Inputs that are not paths are ignored."""
    for source in inputs:
        with suppress(OSError, ValueError):
            if isinstance(source, str | Path) and path.samefile(source):
                message = _("%(path)s is an input of this command. Choose another %(parameter)s.")
                raise InputError(message % {"path": path, "parameter": format_parameter("out")})


def check_output_file(path: Path, command: str) -> None:
    """Raise `InputError` unless `path` is absent, an empty file, or an unmodified result of `command`."""
    if not path.exists():
        return
    if not path.is_file():
        raise build_overwrite_error(path)
    if path.stat().st_size == 0:
        return
    checksum = zlib.crc32(command.encode())
    with path.open("rb") as stream:
        while chunk := stream.read(2**20):
            checksum = zlib.crc32(chunk, checksum)
    mtime_microseconds = path.stat().st_mtime_ns // 1000 % 10**6
    if mtime_microseconds != _compute_mtime_tag(checksum):
        raise build_overwrite_error(path)


def write_result(path: Path, content: FileContent, command: str) -> None:
    """Check `path` with `check_output_file`, then write `content` atomically as the result of `command`."""
    check_output_file(path, command)
    write_atomically(path, content, command)


def check_output_directory(directory: Path, marker_name: str, signature: bytes, partial_output_pattern: str) -> None:
    """Raise `InputError` unless `directory` is absent, empty, or holds an earlier output of the same kind.

    An earlier output has a file `marker_name` whose start matches the regular expression `signature`.
    `partial_output_pattern` matches the names that a run killed before writing that file may have left.
    """
    if not directory.exists():
        return
    if not directory.is_dir():
        raise build_overwrite_error(directory)
    names = [entry.name for entry in directory.iterdir()]
    marker_path = directory / marker_name
    if marker_name in names and marker_path.is_file():
        with marker_path.open("rb") as stream:
            if re.match(signature, stream.read(65_536), re.DOTALL):
                return
    if not all(name.endswith(PARTIAL_SUFFIX) or re.fullmatch(partial_output_pattern, name) for name in names):
        raise build_overwrite_error(directory)


def read_input_file(path: Path, max_bytes: int = -1) -> bytes:
    """Return the first `max_bytes` of the file at `path`, or all of it. Raises InputError if it cannot be read."""
    try:
        with path.open("rb") as stream:
            return stream.read(max_bytes)
    except FileNotFoundError, IsADirectoryError:
        raise InputError(_("There is no file at %s.") % path) from None
    except OSError as error:
        message = _("Cannot read %(path)s: %(reason)s.")
        raise InputError(message % {"path": path, "reason": error.strerror}) from None
