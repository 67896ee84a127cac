"""Pickling for other processes, so that they compute just what this one would."""

from __future__ import annotations

import io
import pickle
import pkgutil
import sys
from functools import cached_property
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import numpy as np


class Parcel:
    """An object that is pickled once, however often it is sent, and unpickled on first use."""

    def __init__(self, contents: object) -> None:
        # joblib hands a large array to its processes through one file, not with each call.
        self._packed = np.frombuffer(pack(contents), np.uint8)

    def __getstate__(self) -> dict[str, Any]:
        return {"_packed": self._packed}

    @cached_property
    def contents(self) -> Any:
        return pickle.loads(self._packed.data)

    def itself(self) -> Parcel:
        return self


def pack(value: object) -> bytes:
    stream = io.BytesIO()
    _Pickler(stream).dump(value)
    return stream.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and not value.flags.forc:
            # The order of the axes in memory decides the order of sums, and so their last bits.
            axes = np.argsort(-np.abs(value.strides), kind="stable")
            return np.transpose, (value.transpose(axes).copy(), np.argsort(axes))
        if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
            # By name, since a kernel that is pickled whole loses its cache on disk.
            module, name = value.py_func.__module__, value.py_func.__name__
            if module != "__main__" and getattr(sys.modules.get(module), name, None) is value:
                return pkgutil.resolve_name, (f"{module}:{name}",)
        return super().reducer_override(value)
