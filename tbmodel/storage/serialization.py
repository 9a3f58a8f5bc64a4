"""Serialization of pydantic models that contain NumPy arrays, as JSON plus one `.npz` file."""

import hashlib
import io
import json
import re
from math import prod
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

from tbmodel.language import _


class _ArrayPacker:
    """One flat buffer per dtype. An `.npz` file with thousands of small members would be slow to open."""

    def __init__(self) -> None:
        self.arrays_by_dtype: dict[str, list[np.ndarray]] = {}
        self.size_by_dtype: dict[str, int] = {}

    def add_array(self, array: np.ndarray) -> str:
        """Append `array` to its dtype's buffer, and return the reference `dtype:offset:shape`."""
        dtype = array.dtype.name
        offset = self.size_by_dtype.get(dtype, 0)
        self.arrays_by_dtype.setdefault(dtype, []).append(array.ravel())
        self.size_by_dtype[dtype] = offset + array.size
        return f"{dtype}:{offset}:{'x'.join(map(str, array.shape))}"

    def to_bytes(self) -> bytes:
        """Return the buffers as a compressed `.npz` file."""
        stream = io.BytesIO()
        buffers: dict[str, Any] = {dtype: np.concatenate(arrays) for dtype, arrays in self.arrays_by_dtype.items()}
        np.savez_compressed(stream, allow_pickle=False, **buffers)
        return stream.getvalue()


def _serialize_array(array: np.ndarray, info: SerializationInfo) -> Any:
    return info.context.add_array(array) if isinstance(info.context, _ArrayPacker) else array.tolist()


def _deserialize_array(value: Any, info: ValidationInfo) -> np.ndarray:
    """Resolve a reference from `_ArrayPacker.add_array` to a read-only view of the buffers in `info.context`."""
    if isinstance(value, np.ndarray):
        return value
    match = re.fullmatch(r"(\w+):(\d+):(\d+(?:x\d+)*)", str(value))
    if not match or not info.context or match[1] not in info.context:
        message = _('expected a reference "dtype:offset:shape" into the arrays file; got "%s"')
        raise ValueError(message % str(value)[:40])
    buffer = info.context[match[1]]
    offset = int(match[2])
    shape = tuple(map(int, match[3].split("x")))
    array = buffer[offset : offset + prod(shape)].reshape(shape)
    array.flags.writeable = False  # a loaded model is shared by all sessions
    return array


Array = Annotated[np.ndarray, PlainValidator(_deserialize_array), PlainSerializer(_serialize_array)]


class SerializableModel(BaseModel):
    """Base class of immutable stored data. Field names are stored keys, unless `stored_as` overrides them."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_inf_nan="strings", validate_by_name=True, serialize_by_alias=True
    )


def stored_as(key: str, **field_options: Any) -> Any:
    """Declare a field that is stored under `key` instead of its name. `field_options` are passed to `Field`."""
    return Field(validation_alias=key, serialization_alias=key, **field_options)


def serialize_model(content: SerializableModel) -> tuple[Any, bytes]:
    """Return `content` as JSON values with array references, and the `.npz` bytes that they refer to."""
    packer = _ArrayPacker()
    fields = json.loads(content.model_dump_json(context=packer))
    return fields, packer.to_bytes()


def compute_checksum(document: Any, arrays: bytes) -> str:
    """Return the SHA-256 hex digest of `document`, as JSON with sorted keys, followed by `arrays`."""
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode() + arrays).hexdigest()
