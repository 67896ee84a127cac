"""One block's memory on the GPU, and the launches that use it."""

from __future__ import annotations

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from modelavg._errors import InputError
from modelavg._types import Floats, Ints
from modelavg.search.cuda import kernels
from modelavg.search.cuda.backlog import after_launch
from modelavg.search.cuda.kernels import Job, Listing, Walkers
from modelavg.search.cuda.translate import SIMULATED
from modelavg.search.tree_kernel import Words

FUEL = 1 << 21
"""A walker's work in one launch, in entries of a triangle."""
LISTED = 1 << 20
_BRANCHES_PER_WALKER = 32
_SIMULATED_WALKERS = 3


class Launch(NamedTuple):
    backlog: Ints
    tallies: Floats
    """By kind, walker and lane."""
    listed: tuple[Floats, Words, Ints]
    overflowed: bool


class Device:
    def __init__(self, job: Job, n_nodes: float) -> None:
        tree, lanes = job.tree, job.root.shape[1]
        width, words, rows = len(tree.term_start), tree.margins.shape[1], int(job.offset[-1])
        shapes = {
            "work": ((rows,), np.float64),
            "sums": ((rows,), np.float64),
            "pairs": ((width + len(job.offset), width), np.float64),
            "triangle": ((len(job.root),), np.float64),
            "stack": ((kernels.UNVISITED + 1, tree.max_terms + 1), np.int32),
            "chosen": ((words,), np.uint64),
            "tallies": ((kernels.NODES + 1,), np.float64),
        }
        size = 8 * lanes * sum(math.prod(shape) for shape, _ in shapes.values())
        self.n_walkers = min(_most_walkers(size), math.ceil(n_nodes))
        self._job, self._head, self._width = _uploaded(job), int(job.offset[1]), width
        self._walkers = Walkers(
            **{
                name: _zeros((self.n_walkers, *shape, lanes), kind)
                for name, (shape, kind) in shapes.items()
            }
        )
        self._listed = (
            cuda.device_array(LISTED, np.float64),
            cuda.device_array((LISTED, words), np.uint64),
            cuda.device_array(LISTED, np.int64),
        )
        self._lanes = lanes

    def walk(
        self, backlog: Ints, floor: float, shift: float, quantum: float, carries: Floats
    ) -> Launch:
        """One launch, on the front of the backlog."""
        count = min(self.n_walkers, len(backlog))
        # While walkers stand idle, short launches split the work sooner.
        fuel = FUEL if count == self.n_walkers else max(FUEL >> 4, 1)
        above, length = _uploaded((np.array([floor]), np.zeros(1, np.int64)))
        listing = Listing(above, length, *self._listed)
        branches, carries = _uploaded((backlog[: count * _BRANCHES_PER_WALKER], carries))
        inputs = (self._job, self._walkers, listing, branches, fuel, float(shift), float(quantum))
        _launch(kernels.walk, count, self._lanes, *inputs, carries)

        tallies = _front(self._walkers.tallies, count).swapaxes(0, 1)
        stacks = _front(self._walkers.stack, count)[..., 0]
        backlog = after_launch(backlog, tallies[kernels.BRANCHES, :, 0].astype(int), stacks)
        n_listed = int(length.copy_to_host()[0])
        values, terms, lanes = (_front(field, min(n_listed, LISTED)) for field in self._listed)
        return Launch(backlog, tallies, (values, terms, lanes), n_listed > LISTED)

    def sums(self, factors: Floats) -> tuple[Floats, Floats]:
        """Of the last launch, with each thread's times its factor: the root's, and the pairs'."""
        pairs, width = self._walkers.pairs, self._width
        flat = pairs.reshape(pairs.shape[0], pairs.shape[1] * width, self._lanes)
        by_pair = self._added_up(flat, width * width, factors).sum(axis=1).reshape(width, width)
        return self._added_up(self._walkers.sums, self._head, factors), by_pair

    def _added_up(self, parts: Any, rows: int, factors: Floats) -> Floats:
        out = cuda.device_array((rows, self._lanes), np.float64)
        _launch(kernels.add_up, self.n_walkers, self._lanes, parts, _uploaded(factors), out)
        return out.copy_to_host()


def _most_walkers(bytes_each: int) -> int:
    """As many as run at once, within half of the free memory."""
    if SIMULATED:
        return _SIMULATED_WALKERS
    context = cuda.current_context()
    free = context.get_memory_info().free
    if bytes_each > free // 2:
        raise InputError(
            f"device='cuda' needs {2 * bytes_each / 1e9:.2g} GB of free GPU memory for this many "
            f"columns, and {free / 1e9:.2g} GB is free. Use device='cpu', or fewer terms."
        )
    resident = kernels.WARPS_PER_PROCESSOR * context.device.MULTIPROCESSOR_COUNT
    return min(resident, free // 2 // bytes_each)


def _launch(kernel: Any, warps: int, lanes: int, *arguments: Any) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Grid size")  # the first and last launches are small
        kernel[warps, lanes](*arguments)


def _zeros(shape: tuple[int, ...], kind: type) -> Any:
    flat = cuda.device_array(math.prod(shape), kind)
    _launch(kernels.clear, shape[0], shape[-1], flat)
    return flat.reshape(*shape)


def _uploaded(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return cuda.to_device(np.ascontiguousarray(value))
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_uploaded, value))
    return value


def _front(array: Any, count: int) -> Any:
    return array[: max(count, 1)].copy_to_host()[:count]
