"""Pickles of plain data and NumPy arrays, read without running their code."""

from __future__ import annotations

import pickle
from typing import Any

import numpy as np

from whatwhere.errors import InputError
from whatwhere.io.files import StrPath, reading


def _dtype(*arguments: Any) -> np.dtype:
    dtype = np.dtype(*arguments)
    if dtype.kind not in "biufSU":
        raise InputError(f"it holds arrays of {dtype}, which are not plain data; save it without them")
    return dtype


_STAND_INS = {
    "dtype": _dtype,
    "ndarray": None,  # only ever named as the argument of _reconstruct
    "_reconstruct": lambda *_: np.empty(0),
    "_frombuffer": lambda data, dtype, shape, order: np.frombuffer(data, dtype).reshape(shape, order=order),
    "scalar": lambda dtype, data: np.frombuffer(data, dtype)[0],
}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in _STAND_INS:
            return _STAND_INS[name]
        if (module, name) == ("_codecs", "encode"):  # how protocol 2 writes bytes
            return lambda text, _: text.encode("latin-1")
        raise InputError(f"loading it would run {module}.{name}; save only lists, dicts, numbers and arrays")


def read_pickle(path: StrPath) -> Any:
    with reading(path, "pickle") as file, file.open("rb") as stream:
        return _DataUnpickler(stream).load()
