"""Versioned artifacts: a directory or zip with a JSON document and an array file under one checksum, without pickle."""

import hashlib
import io
import json
import re
import shutil
import time
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import (
    ValidationError,
)

from tbmodel.errors import BundleError, format_validation_error
from tbmodel.language import _
from tbmodel.storage.files import PARTIAL_SUFFIX, check_output_directory, lock_directory, write_atomically
from tbmodel.storage.serialization import SerializableModel, compute_checksum, serialize_model

ARRAYS_FILE_PATTERN = r"arrays-[0-9a-f]{12}\.npz"
CHECKPOINT_DIRECTORY_PATTERN = r"steps-[0-9a-f]{12}"  # the checkpoints from which a long run resumes
MAX_FILE_BYTES = 25_000_000  # for a single-file artifact, both compressed and extracted
MAX_ARRAY_BYTES = 100_000_000  # for the decompressed arrays of a single-file artifact
PARTIAL_FILE_TIMEOUT_SECONDS = 3600  # a newer partial file may belong to a run that is still writing it
CORRUPTION_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RuntimeError,
    MemoryError,
    zipfile.BadZipFile,
    zlib.error,
)


def _is_stale_partial_file(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return path.name.endswith(PARTIAL_SUFFIX) and time.time() - path.stat().st_mtime > PARTIAL_FILE_TIMEOUT_SECONDS
    return False


def _validate_extracted_size(archive: bytes, description: str, max_bytes: float) -> None:
    extracted_bytes = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(archive)).infolist())
    if extracted_bytes > max_bytes:
        message = _("%(what)s unpacks to over %(limit)d MB, the size limit; got %(size)d bytes.")
        raise BundleError(message % {"what": description, "limit": max_bytes / 1e6, "size": extracted_bytes})


def migrate_unchanged(content: dict[str, Any]) -> dict[str, Any]:
    """Return `content` unchanged: the migration to a format that only adds fields with defaults."""
    return content


class ArtifactFormat(NamedTuple):
    """The file format of one kind of artifact."""

    kind: str
    migrations: tuple[Callable[[dict[str, Any]], dict[str, Any]], ...] = ()  # from format 1 to 2, 2 to 3, and so on

    @property
    def version(self) -> int:
        """Return the format number that this release writes."""
        return len(self.migrations) + 1

    @property
    def document_name(self) -> str:
        """Return the file name of the JSON document."""
        return f"{self.kind}.json"

    def validate_output_directory(self, directory: Path) -> None:
        """Raise InputError if saving to `directory` could overwrite anything but an earlier artifact of this kind."""
        check_output_directory(
            directory, self.document_name, rb'\{\s*"tbmodel"', f"{ARRAYS_FILE_PATTERN}|{CHECKPOINT_DIRECTORY_PATTERN}"
        )

    def _serialize_files(self, content: SerializableModel, extra_fields: dict[str, Any]) -> dict[str, bytes]:
        """Return the bytes of each file by name, in writing order: the arrays, then the document."""
        fields, arrays = serialize_model(content)
        arrays_name = f"arrays-{hashlib.sha256(arrays).hexdigest()[:12]}.npz"
        header = {"tbmodel": self.kind, "format": self.version, "arrays": arrays_name}
        document = {**header, **extra_fields, "content": fields}
        document["checksum"] = compute_checksum(document, arrays)
        document_bytes = json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()
        return {arrays_name: arrays, self.document_name: document_bytes}

    def save(self, content: SerializableModel, directory: Path, **extra_fields: Any) -> None:
        """Write `content` to `directory`, and delete obsolete arrays, stale partial files and checkpoints.

        `extra_fields` are added to the document for other programs to read. Replacing the document is the atomic
        commit, so an interrupted run leaves the previous artifact intact.
        """
        self.validate_output_directory(directory)
        files = self._serialize_files(content, extra_fields)
        with lock_directory(directory):
            for name, file_bytes in files.items():
                write_atomically(directory / name, file_bytes)
            for path in directory.iterdir():
                if path.name in files:
                    continue
                if re.fullmatch(ARRAYS_FILE_PATTERN, path.name) or _is_stale_partial_file(path):
                    path.unlink()
                elif re.fullmatch(CHECKPOINT_DIRECTORY_PATTERN, path.name):
                    shutil.rmtree(path)

    def to_zip_bytes(self, content: SerializableModel, **extra_fields: Any) -> bytes:
        """Return the files that `save` would write as a zip archive. Equal content gives equal bytes."""
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as archive:
            for name, file_bytes in self._serialize_files(content, extra_fields).items():
                archive.writestr(zipfile.ZipInfo(name), file_bytes, zipfile.ZIP_DEFLATED)
        return stream.getvalue()

    def _deserialize_files[Content: SerializableModel](
        self, read_file: Callable[[str], bytes], content_type: type[Content], description: str, max_array_bytes: float
    ) -> Content:
        """Parse the document, verify its checksum, migrate it, and validate it as `content_type`."""
        try:
            document = json.loads(read_file(self.document_name))
            if document["format"] > self.version:
                message = _("%(what)s has format %(format)s, too new for this release. Upgrade tbmodel.")
                raise BundleError(message % {"what": description, "format": document["format"]})
            arrays = read_file(Path(document["arrays"]).name)
            stored_checksum = document.pop("checksum")
            if stored_checksum != compute_checksum(document, arrays):
                message = _("%s was altered or damaged: its checksum does not match. Get a fresh copy.")
                raise BundleError(message % description)
            content = document["content"]
            for migrate in self.migrations[document["format"] - 1 :]:
                content = migrate(content)
            _validate_extracted_size(arrays, description, max_array_bytes)
            with np.load(io.BytesIO(arrays), allow_pickle=False) as buffers:
                return content_type.model_validate(content, context=dict(buffers))
        except ValidationError as error:
            message = _("%(what)s is damaged (%(faults)s). Get a fresh copy.")
            raise BundleError(message % {"what": description, "faults": format_validation_error(error)}) from None
        except CORRUPTION_ERRORS:
            raise BundleError(_("%s is damaged or incomplete. Get a fresh copy.") % description) from None

    def load[Content: SerializableModel](self, directory: Path, content_type: type[Content]) -> Content:
        """Load the artifact in `directory`. Raises BundleError if it is missing, corrupted or of a newer format."""
        if not (directory / self.document_name).is_file():
            message = _("There is no %(kind)s at %(folder)s: it has no %(file)s.")
            raise BundleError(message % {"kind": self.kind, "folder": directory, "file": self.document_name})
        description = _('The %(kind)s folder "%(name)s"') % {"kind": self.kind, "name": directory.name}
        return self._deserialize_files(lambda name: (directory / name).read_bytes(), content_type, description, np.inf)

    def load_zip[Content: SerializableModel](
        self, content: bytes, content_type: type[Content], description: str
    ) -> Content:
        """Load an untrusted zip archive in memory, within the size limits. `description` names it in a BundleError."""

        def read_member(name: str) -> bytes:
            _validate_extracted_size(content, description, MAX_FILE_BYTES)
            with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(name) as member:
                return member.read(MAX_FILE_BYTES)

        return self._deserialize_files(read_member, content_type, description, MAX_ARRAY_BYTES)
