"""Arrays and metadata to and from one safetensors file. docs/model-format.md describes the layout."""

import json
import math
import os
import zlib
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from scipy import sparse

from hingeline import __version__
from hingeline.atomic import replacing

FORMAT_VERSION = 2

_SMALL = 4096  # an array of fewer numbers is stored whole, however many of them are zero
_SPARSE_TYPES = ("csr_array", "csr_matrix", "csc_array", "csc_matrix")


def write(path: str | os.PathLike[str], document: dict[str, Any]) -> None:
    """Store nested dicts, lists, plain values, NumPy arrays and SciPy's CSR and CSC."""
    tensors: dict[str, np.ndarray] = {}
    text = json.dumps(_pack(document, "", tensors), allow_nan=False)
    metadata = {
        "format": "hingeline",
        "format_version": str(FORMAT_VERSION),
        "written_by": __version__,
        "model": text,
        "crc32": _checksum(text, tensors, FORMAT_VERSION),
    }
    with replacing(path) as temporary:
        try:
            save_file(tensors, temporary, metadata)
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from error


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], int]:
    """The document that `write` stored, and the file's format version."""
    with open(path, "rb") as stream:
        has_header = stream.read(9)[8:] in (b"{", b"")  # after the header's 8-byte length
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            version = _version(path, metadata)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (SafetensorError, TypeError, AttributeError) as error:  # the last two: a dtype that NumPy lacks
        fault = "is cut short or damaged" if has_header else "is not a Hingeline model"
        raise ValueError(f"{path} {fault} ({error}).") from error
    if metadata.get("crc32") != _checksum(metadata.get("model", ""), tensors, version):
        raise ValueError(f"{path} is damaged: its contents do not match its checksum.")
    try:
        return _unpack(json.loads(metadata["model"]), tensors), version
    except (LookupError, ValueError) as error:  # version 1's checksum leaves out the names
        raise ValueError(f"{path} is damaged: its tensors do not match their description.") from error


def _version(path: str | os.PathLike[str], metadata: dict[str, str]) -> int:
    version = metadata.get("format_version", "")
    if metadata.get("format") != "hingeline" or not version.isdecimal():
        raise ValueError(f"{path} is a safetensors file, but not a Hingeline model.")
    if int(version) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has the newer format version {version}; Hingeline {__version__} reads up to "
            f"version {FORMAT_VERSION}. Upgrade Hingeline to open it."
        )
    return int(version)


def _checksum(text: str, tensors: dict[str, np.ndarray], version: int) -> str:
    total = zlib.crc32(text.encode())
    for name, tensor in sorted(tensors.items()):
        if version != 1:
            total = zlib.crc32(f"{version} {name} {tensor.dtype} {list(tensor.shape)}".encode(), total)
        total = zlib.crc32(tensor.reshape(-1).view(np.uint8).data, total)
    return f"{total:08x}"


def _pack(value: Any, name: str, tensors: dict[str, np.ndarray]) -> Any:
    """`value` as strict JSON. Its arrays go into `tensors`, named by their place in the document."""

    def part(key: Any, item: Any) -> Any:
        return _pack(item, f"{name}.{key}".lstrip("."), tensors)

    def narrowed(**arrays: np.ndarray) -> dict[str, Any]:
        tensors.update({f"{name}.{key}": _narrowest(array) for key, array in arrays.items()})
        return {"shape": [int(length) for length in value.shape], "dtype": value.dtype.name}

    match value:
        case np.ndarray() if value.dtype.kind in "biuf":
            # BLAS rounds differently for each order in memory, so exact scores need the same one.
            order = {"order": "F"} if np.isfortran(value) else {}
            if value.size >= _SMALL and 2 * np.count_nonzero(value) < value.size:
                positions = np.flatnonzero(value)
                layout = narrowed(positions=positions, values=value.flat[positions])
                return {"$nonzeros": name, **layout, **order}
            tensors[name] = np.asarray(value, value.dtype.newbyteorder("<"), order="C")
            return {"$tensor": name, **order}
        case sparse.csr_array() | sparse.csr_matrix() | sparse.csc_array() | sparse.csc_matrix():
            stored = slice(value.indptr[-1])
            layout = narrowed(data=value.data[stored], indices=value.indices[stored], indptr=value.indptr)
            kind = "array" if isinstance(value, sparse.sparray) else "matrix"
            return {"$sparse": name, "type": f"{value.format}_{kind}", **layout}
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


def _narrowest(array: np.ndarray) -> np.ndarray:
    """The same numbers in the smallest type that holds them exactly."""
    narrow = np.float32 if array.dtype.kind == "f" else np.min_scalar_type(array.max(initial=0))
    with np.errstate(over="ignore"):
        converted = array.astype(narrow)
    return converted if np.array_equal(converted, array) else np.ascontiguousarray(array)


def _plain(item: Any) -> Any:
    if isinstance(item, np.generic):
        return item.item()
    raise TypeError(f"A model file cannot hold {item!r}, which is a {type(item).__name__}.")


def _unpack(value: Any, tensors: dict[str, np.ndarray]) -> Any:
    match value:
        case {"$tensor": name}:
            return np.asarray(tensors[name], order=value.get("order", "C"))
        case {"$nonzeros": name, "shape": shape, "dtype": dtype}:
            array = np.zeros(shape, dtype, order=value.get("order", "C"))
            array.flat[tensors[f"{name}.positions"]] = tensors[f"{name}.values"]
            return array
        case {"$sparse": name, "type": kind, "shape": shape, "dtype": dtype} if kind in _SPARSE_TYPES:
            data, *indices = (tensors[f"{name}.{key}"] for key in ("data", "indices", "indptr"))
            index_type = np.int32 if max(len(data), *shape) < 2**31 else np.int64
            parts = (data.astype(dtype, copy=False), *(array.astype(index_type) for array in indices))
            matrix = getattr(sparse, kind)(parts, shape=tuple(shape))
            matrix.check_format()
            return matrix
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
