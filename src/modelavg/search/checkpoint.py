"""Saving an exact search's running sums, so that it can resume.

The file is an `.npz` archive, read without pickle. It serves only the version that wrote it.
"""

from __future__ import annotations

import io
import json
import time
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from modelavg._errors import InputError
from modelavg._files import write_atomically
from modelavg._types import Floats
from modelavg.design.space import Models
from modelavg.families.estimate import Estimate
from modelavg.families.glm import GlmGroup
from modelavg.search.posterior import Posterior, Ranking
from modelavg.search.reservoir import Reservoir

State = TypeVar("State")
Part = TypeVar("Part")

SECONDS_BETWEEN_SAVES = 30.0
_RECORDS = {k.__name__: k for k in (Estimate, GlmGroup, Models, Posterior, Ranking, Reservoir)}


class Checkpoint:
    """Without a path it saves nothing."""

    def __init__(
        self, path: Path | None = None, job: str = "", marks: Floats | None = None
    ) -> None:
        """`job` and, up to rounding, `marks` tell this search from any other."""
        self._path = path and path.expanduser()
        self._job = path and f"modelavg {version('modelavg')}: {job}"
        self._marks = np.zeros(0) if marks is None else marks
        self._states: dict[str, Any] = {}
        if self._path is not None and self._path.exists():
            self._states = self._read(self._path)
        self._save()

    def saved(self, key: str, otherwise: State) -> State:
        """The state that `fold` will start from."""
        return self._states.get(key, (0, otherwise))[1]

    def fold(
        self,
        key: str,
        state: State,
        parts_from: Callable[[int], Iterable[Part]],
        merged: Callable[[State, Part], State],
    ) -> State:
        """Merge the parts in turn, from the first that is not saved. `merged` changes nothing."""
        done, state = self._states.get(key, (0, state))
        try:
            for part in parts_from(done):
                done, state = done + 1, merged(state, part)
                if self._path is not None:
                    self._states[key] = done, state
                    if time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES:
                        self._save()
        finally:
            self._save()
        return state

    def _save(self) -> None:
        if self._path is None:
            return
        arrays: dict[str, Any] = {}
        tree = _flattened([self._job, self._marks, list(self._states.items())], arrays)
        buffer = io.BytesIO()
        np.savez(buffer, tree=np.frombuffer(json.dumps(tree).encode(), np.uint8), **arrays)
        write_atomically(self._path, buffer.getvalue())
        self._saved_at = time.monotonic()

    def _read(self, path: Path) -> dict[str, Any]:
        try:
            with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as arrays:
                job, marks, states = _rebuilt(json.loads(arrays["tree"].tobytes()), arrays)
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
            raise InputError(
                f"{str(path)!r} is not a checkpoint, or is damaged. Delete it or name another file."
            ) from None
        same = job == self._job and np.shape(marks) == self._marks.shape
        if not (same and np.allclose(marks, self._marks, rtol=1e-9, atol=1e-9)):
            raise InputError(
                f"The checkpoint {str(path)!r} is of other data, settings or another version of "
                "modelavg. Delete it or name another file."
            )
        return dict(states)


def _flattened(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[name := f"a{len(arrays)}"] = value
        return {"array": name}
    if hasattr(value, "tocsr"):
        csr = value.tocsr()
        return {"sparse": _flattened([(csr.data, csr.indices, csr.indptr), csr.shape], arrays)}
    if is_dataclass(value):
        parts = [getattr(value, field.name) for field in fields(value)]
        return {"record": type(value).__name__, "fields": _flattened(parts, arrays)}
    if isinstance(value, list | tuple):
        return [_flattened(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _rebuilt(tree: Any, arrays: Any) -> Any:
    if isinstance(tree, list):
        return tuple(_rebuilt(item, arrays) for item in tree)
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[tree["array"]]
    if "sparse" in tree:
        from scipy.sparse import csr_array

        return csr_array(*_rebuilt(tree["sparse"], arrays))
    return _RECORDS[tree["record"]](*_rebuilt(tree["fields"], arrays))
