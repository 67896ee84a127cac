"""The container: a ZIP file that holds one JSON document, and the arrays to which it refers."""

from __future__ import annotations

import io
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from modelavg._types import Bools, Floats, Ints

DOCUMENT = "model.json"
UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError)
"""What reading a damaged ZIP file raises, beside `KeyError` and `ValueError`."""

Record = dict[str, Any]
Value = TypeVar("Value")


def pack(document: Record) -> bytes:
    """The same document always gives the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:

        def add(name: str, content: bytes | str) -> None:
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)

        def plain(value: Any) -> Any:
            match value:
                case np.ndarray():
                    name, content = f"arrays/{len(archive.filelist)}.npy", io.BytesIO()
                    np.save(content, value, allow_pickle=False)
                    add(name, content.getvalue())
                    return {"array": name}
                case np.generic():
                    return plain(value.item())
                case float() if not math.isfinite(value):
                    return {"float": str(value)}
                case Mapping():
                    return {key: plain(item) for key, item in value.items()}
                case list() | tuple():
                    return [plain(item) for item in value]
            return value

        add(DOCUMENT, json.dumps(plain(document), allow_nan=False))
    return buffer.getvalue()


def matrix_record(matrix: Any) -> Any:
    """For a matrix that may be sparse."""
    if isinstance(matrix, np.ndarray):
        return matrix
    rows = matrix.tocsr()
    return {"starts": rows.indptr, "columns": rows.indices, "values": rows.data}


class Field:
    """A place in the document. Each way to read it checks what it finds, or raises `ValueError`.

    Compiled code trusts the shapes and the positions that it is given, so none goes unchecked.
    """

    def __init__(self, archive: zipfile.ZipFile, value: Any, place: str) -> None:
        self._archive, self.value, self._place = archive, value, place

    @classmethod
    def root(cls, archive: zipfile.ZipFile) -> Field:
        return cls(archive, json.loads(archive.read(DOCUMENT)), DOCUMENT)

    def require(self, condition: Any, rule: str) -> None:
        if not condition:
            raise ValueError(f"{self._place} must {rule}")

    def __getitem__(self, key: str) -> Field:
        """An absent key reads as null, so that a later release can add optional ones."""
        self.require(isinstance(self.value, dict), "be an object")
        return Field(self._archive, self.value.get(key), f"{self._place}/{key}")

    def __iter__(self) -> Iterator[Field]:
        self.require(isinstance(self.value, list), "be a list")
        return (Field(self._archive, v, f"{self._place}/{at}") for at, v in enumerate(self.value))

    def items(self) -> Iterator[tuple[str, Field]]:
        self.require(isinstance(self.value, dict), "be an object")
        return ((key, self[key]) for key in self.value)

    def optional(self, read: Callable[..., Value], *arguments: Any) -> Value | None:
        return None if self.value is None else read(self, *arguments)

    def text(self, *choices: str) -> str:
        self.require(isinstance(self.value, str), "be text")
        self.require(not choices or self.value in choices, f"be one of {', '.join(choices)}")
        return str(self.value)

    def texts(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self)

    def flag(self) -> bool:
        self.require(isinstance(self.value, bool), "be true or false")
        return bool(self.value)

    def count(self, below: float = math.inf) -> int:
        self.require(type(self.value) is int, "be a whole number")
        self.require(0 <= self.value < below, f"be at least 0 and below {below}")
        return int(self.value)

    def counts(self, below: float) -> tuple[int, ...]:
        return tuple(item.count(below) for item in self)

    def number(self) -> float:
        if isinstance(self.value, dict):
            return float(self["float"].text("inf", "-inf", "nan"))
        self.require(type(self.value) in (int, float), "be a number")
        return float(self.value)

    def positive(self) -> float:
        self.require((number := self.number()) > 0, "be above 0")
        return number

    def array(self) -> np.ndarray:
        content = self._archive.read(self["array"].text())
        return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)

    def floats(self, *shape: int | None) -> Floats:
        """`None` in a shape stands for any length."""
        return self._shaped("fiu", shape).astype(np.float64, copy=False)

    def masks(self, *shape: int | None) -> Bools:
        return self._shaped("b", shape)

    def integers(self, *shape: int | None) -> Ints:
        return self._shaped("iu", shape).astype(np.int64, copy=False)

    def places(self, below: int, *shape: int | None) -> Ints:
        places = self.integers(*shape)
        self.require(((places >= 0) & (places < below)).all(), f"lie from 0 to {below - 1}")
        return places

    def starts(self, total: int, parts: int | None = None) -> Ints:
        """Where each part of a sequence begins, and where the last one ends."""
        starts = self.integers(None if parts is None else parts + 1)
        rising = len(starts) and starts[0] == 0 and (np.diff(starts) >= 0).all()
        self.require(rising and starts[-1] == total, f"rise from 0 to {total}")
        return starts

    def matrix(self, rows: int | None, columns: int) -> Any:
        if self["array"].value is not None:
            return self.floats(rows, columns)
        from scipy.sparse import csr_array

        values = self["values"].floats(None)
        starts = self["starts"].starts(len(values), rows)
        places = self["columns"].places(columns, len(values))
        return csr_array((values, places, starts), (len(starts) - 1, columns))

    def _shaped(self, kinds: str, shape: tuple[int | None, ...]) -> np.ndarray:
        array = self.array()
        self.require(array.dtype.kind in kinds, f"not be of type {array.dtype}")
        fits = array.ndim == len(shape) and all(
            wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        )
        self.require(fits, f"have the shape {shape}, not {array.shape}")
        return array
