"""Opening pickles, joblib dumps and torch's .pt files without running anything that they name.

Each allowed name stands for an inert record of its arguments. Not even NumPy's constructors see the file's
values, since they can be made to take bytes for pointers. Arrays are built from the records afterwards.
"""

import io
import math
import pickle
import re
import struct
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..errors import InputError
from .limits import check_limit
from .text import reading

MAX_PICKLE_BYTES = 2 << 30
_STORAGES = {
    "Float": "f4",
    "Double": "f8",
    "Half": "f2",
    "Long": "i8",
    "Int": "i4",
    "Byte": "u1",
    "Bool": "?",
}
_ALLOWED = re.compile(
    r"numpy\.(ndarray|dtype|_?core\.(multiarray\.(_reconstruct|scalar)|numeric\._frombuffer))"
    r"|(builtins|__builtin__)\.(dict|list|set|frozenset|object|bytes|bytearray)"
    r"|collections\.(OrderedDict|defaultdict)|copy_?reg\._reconstructor|_codecs\.encode"
    r"|chumpy\.[\w.]+|scipy\.sparse\.\w+\.(csc|csr|coo)_(matrix|array)|joblib\.numpy_pickle\.NumpyArrayWrapper"
    rf"|torch\.(_utils\._rebuild_tensor_v2|({'|'.join(_STORAGES)})Storage)"
)


def read_pickle(path: Path) -> Any:
    """The file's dicts, lists, numbers, text and numeric arrays. Any other allowed thing is None."""
    with reading(path, "a pickle of plain arrays"):
        check_limit(path, path.stat().st_size, MAX_PICKLE_BYTES, "bytes")
        try:
            with path.open("rb") as file:
                is_torch = file.read(2) == b"PK"
            return _Builder().plain(
                _load_torch(path) if is_torch else _Reader(path.read_bytes(), path).load()
            )
        except (pickle.PickleError, struct.error, zipfile.BadZipFile, RuntimeError, MemoryError) as error:
            raise ValueError(error) from error


def _load_torch(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        check_limit(path, sum(member.file_size for member in archive.infolist()), MAX_PICKLE_BYTES, "bytes")
        members = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    return _Reader(members["data.pkl"], path, lambda key: members[f"data/{key}"]).load()


class _Record:
    """What a pickle asked to have built."""

    name: str
    args: tuple[Any, ...]
    state: Any
    items: dict[Any, Any]

    def __new__(cls, *args: Any) -> "_Record":
        record = super().__new__(cls)
        record.args, record.state, record.items = args, None, {}
        return record

    def __setitem__(self, key: Any, value: Any) -> None:
        self.items[key] = value

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Reader(pickle._Unpickler):
    """Python's own implementation, because joblib puts arrays between opcodes, where C's reads ahead."""

    def __init__(self, data: bytes, path: Path, storage: Callable[[str], bytes] | None = None) -> None:
        self.stream, self.path, self.storage = io.BytesIO(data), path, storage
        super().__init__(self.stream, encoding="latin1")
        # For a bytearray it would set aside whatever size the file claims. Bytes are only read.
        as_bytes = {pickle.BYTEARRAY8[0]: self.dispatch[pickle.BINBYTES8[0]]}
        vars(self)["dispatch"] = self.dispatch | as_bytes

    def find_class(self, module: str, name: str) -> type:
        if not _ALLOWED.fullmatch(f"{module}.{name}"):
            cause = f"would run {f'{module}.{name}'[:80]!r} when opened, and only plain arrays are allowed"
            raise InputError(self.path, cause, "If you trust the file, save its arrays again without it")
        members: dict[str, Any] = {"name": name}
        if name == "NumpyArrayWrapper":
            members["__setstate__"] = lambda record, state: setattr(
                record, "state", self._inline_array(state)
            )
        return type("Record", (_Record,), members)

    def persistent_load(self, pid: Any) -> NDArray[Any]:
        _, kind, key, *_ = pid
        if self.storage is None:
            raise ValueError("it is in the format of torch 1.5 or older")
        return np.frombuffer(self.storage(key), "<" + _STORAGES[kind.name.removesuffix("Storage")])

    def _inline_array(self, state: dict[str, Any]) -> NDArray[Any] | None:
        if (dtype := _dtype(state["dtype"])) is None:
            raise ValueError("it holds an array of Python objects")
        if state.get("numpy_array_alignment_bytes"):
            self.stream.read(self.stream.read(1)[0])
        data = self.stream.read(math.prod(map(int, state["shape"])) * dtype.itemsize)
        return _array(data, state["dtype"], state["shape"], state["order"])


def _dtype(record: _Record) -> np.dtype[Any] | None:
    code = record.args[0]
    return np.dtype(record.state[1] + code) if re.fullmatch(r"[biufSU][0-9]{1,4}", code) else None


def _array(data: Any, dtype_record: _Record, shape: Any, order: Any = "C") -> NDArray[Any] | None:
    if (dtype := _dtype(dtype_record)) is None:
        return None
    if isinstance(data, _Record):  # how protocol 2 spells bytes
        data = data.args[0] if data.args else b""
    raw = data.encode("latin1") if isinstance(data, str) else data
    return np.frombuffer(raw, dtype).reshape(shape, order=order)


class _Builder:
    """Turns records into plain data, each once however often the file refers to it."""

    def __init__(self) -> None:
        self.built: dict[int, Any] = {}

    def plain(self, value: Any) -> Any:
        if not isinstance(value, _Record | dict | list | tuple):
            return value
        if id(value) not in self.built:
            self.built[id(value)] = self._build(value)
        return self.built[id(value)]

    def _build(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.plain(key): self.plain(item) for key, item in value.items()}
        if not isinstance(value, _Record):
            return tuple(map(self.plain, value))
        name, args, state = value.name, value.args, value.state
        match args[0].name if name == "_reconstructor" else name:
            case "OrderedDict" | "defaultdict":
                return self.plain(value.items)
            case "_reconstruct":
                shape, dtype, is_fortran, data = state[-4:]
                return _array(data, dtype, shape, "F" if is_fortran else "C")
            case "_frombuffer":
                return _array(*args[:4])
            case "scalar":
                return None if (scalar := _array(args[1], args[0], ())) is None else scalar.item()
            case "NumpyArrayWrapper":
                return state
            case "_rebuild_tensor_v2":
                return _tensor(*args[:4])
            case kind if kind.endswith(("_matrix", "_array")):
                return _dense(kind[:3], self.plain(state))
        if isinstance(state, dict) and "x" in state:  # chumpy's plain array
            return self.plain(state["x"])
        if isinstance(state, dict) and "idxs" in state:  # chumpy's selection from one
            chosen = self.plain(state["a"]).ravel()[self.plain(state["idxs"])]
            return chosen.reshape(self.plain(state.get("preferred_shape")) or -1)
        return None


def _tensor(
    storage: NDArray[Any], offset: int, shape: tuple[int, ...], steps: tuple[int, ...]
) -> NDArray[Any]:
    size = storage.itemsize
    _check_size(shape)
    return np.ndarray(shape, storage.dtype, storage, int(offset) * size, [int(step) * size for step in steps])


def _dense(kind: str, state: dict[str, Any]) -> NDArray[Any]:
    shape = state.get("_shape") or state["shape"]
    _check_size(shape)
    if kind == "coo":
        return sparse.coo_array(
            (state["data"], state.get("coords") or (state["row"], state["col"])), shape
        ).toarray()
    matrix = getattr(sparse, f"{kind}_array")((state["data"], state["indices"], state["indptr"]), shape)
    matrix.check_format(full_check=True)
    return matrix.toarray()


def _check_size(shape: tuple[int, ...]) -> None:
    if math.prod(map(int, shape)) * 8 > MAX_PICKLE_BYTES:
        raise ValueError(f"it holds an array of shape {shape}")
