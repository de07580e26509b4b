"""Arrays and metadata to and from one safetensors file. docs/model-format.md describes the layout."""

import json
import math
import os
import zlib
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from hingeline import __version__
from hingeline.atomic import replacing

FORMAT_VERSION = 1


def write(path: str | os.PathLike[str], document: dict[str, Any]) -> None:
    """Store nested dicts, lists, plain values and NumPy arrays."""
    tensors: dict[str, np.ndarray] = {}
    text = json.dumps(_pack(document, "", tensors), allow_nan=False)
    metadata = {
        "format": "hingeline",
        "format_version": str(FORMAT_VERSION),
        "written_by": __version__,
        "model": text,
        "crc32": _checksum(text, tensors),
    }
    with replacing(path) as temporary:
        try:
            save_file(tensors, temporary, metadata)
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from error


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The document that `write` stored."""
    with open(path, "rb") as stream:
        has_header = stream.read(9)[8:] in (b"{", b"")  # after the header's 8-byte length
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            _check_version(path, metadata)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except SafetensorError as error:
        fault = "is cut short or damaged" if has_header else "is not a Hingeline model"
        raise ValueError(f"{path} {fault} ({error}).") from error
    if metadata.get("crc32") != _checksum(metadata.get("model", ""), tensors):
        raise ValueError(f"{path} is damaged: its contents do not match its checksum.")
    return _unpack(json.loads(metadata["model"]), tensors)


def _check_version(path: str | os.PathLike[str], metadata: dict[str, str]) -> None:
    version = metadata.get("format_version", "")
    if metadata.get("format") != "hingeline" or not version.isdecimal():
        raise ValueError(f"{path} is a safetensors file, but not a Hingeline model.")
    if int(version) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has the newer format version {version}; Hingeline {__version__} reads up to "
            f"version {FORMAT_VERSION}. Upgrade Hingeline to open it."
        )


def _checksum(text: str, tensors: dict[str, np.ndarray]) -> str:
    total = zlib.crc32(text.encode())
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].reshape(-1).view(np.uint8).data, total)
    return f"{total:08x}"


def _pack(value: Any, name: str, tensors: dict[str, np.ndarray]) -> Any:
    """`value` as strict JSON. Its arrays go into `tensors`, named by their place in the document."""

    def part(key: Any, item: Any) -> Any:
        return _pack(item, f"{name}.{key}".lstrip("."), tensors)

    match value:
        case np.ndarray() if value.dtype.kind in "biuf":
            tensors[name] = np.asarray(value, value.dtype.newbyteorder("<"), order="C")
            return {"$tensor": name}
        case np.ndarray():  # a vocabulary can outgrow the header, which safetensors caps at 100 MB
            items = value.astype(str) if value.dtype.kind in "SMm" else value
            text = json.dumps(items.tolist(), default=_plain)
            tensors[name] = np.frombuffer(text.encode(), np.uint8)
            return {"$items": name, "dtype": value.dtype.str}
        case np.generic():
            return _pack(value.item(), name, tensors)
        case float() if not math.isfinite(value):
            return {"$float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case tuple():
            return {"$tuple": _pack(list(value), name, tensors)}
        case list():
            return [part(index, item) for index, item in enumerate(value)]
        case dict() if all(isinstance(key, str) and key.isidentifier() for key in value):
            return {key: part(key, item) for key, item in value.items()}
        case dict():
            return {"$pairs": _pack([list(pair) for pair in value.items()], name, tensors)}
    raise TypeError(f"A model file cannot hold {name}, which is a {type(value).__name__}.")


def _plain(item: Any) -> Any:
    if isinstance(item, np.generic):
        return item.item()
    raise TypeError(f"A model file cannot hold {item!r}, which is a {type(item).__name__}.")


def _unpack(value: Any, tensors: dict[str, np.ndarray]) -> Any:
    match value:
        case {"$tensor": name}:
            return tensors[name]
        case {"$items": name, "dtype": dtype}:
            return np.array(json.loads(tensors[name].tobytes()), dtype=dtype)
        case {"$float": spelling}:
            return float(spelling)
        case {"$tuple": items}:
            return tuple(_unpack(items, tensors))
        case {"$pairs": pairs}:
            return dict(_unpack(pairs, tensors))
        case dict():
            return {key: _unpack(item, tensors) for key, item in value.items()}
        case list():
            return [_unpack(item, tensors) for item in value]
    return value
