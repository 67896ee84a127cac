"""The GPU's kernels. A walker is one warp, which runs the CPU's `enumerate_branch`, a lane to a
thread. Its threads take the same steps, and their memory is interleaved, so loads coalesce.

Three steps of the walk are replaced: it stops when its fuel runs out, its threads agree on what to
skip, and all walkers list their models in one place.
"""

from typing import NamedTuple

import numpy as np
from numba import cuda

from modelavg._types import Floats, Ints
from modelavg.search import bound_kernel, enumerate_kernel, tree_kernel
from modelavg.search.cuda.translate import SIMULATED, device_function, translated
from modelavg.search.enumerate_kernel import SPENT, Scoring, Workspace
from modelavg.search.tree_kernel import Tree, Words

WARP = 32
WARPS_PER_PROCESSOR = 12
_REGISTERS = 168  # a thread's share of 64K, if all those warps are to run at once
_SCRATCH = SPENT + 1

# A `Branch` as a row, which ends with the path. Its `low` is always 0.
DEPTH, HIGH, WITH_NODE, PATH = range(4)
# By depth, a walker's stack: its path; its lowest child; the highest that it had no fuel for.
TERM, LOWEST, UNVISITED = range(3)
# By thread, a launch's tallies.
SHIFT, MODELS, BUDGET_SPENT, BRANCHES, NODES = range(5)
_FUEL, _STEPS = range(2)


class Walkers(NamedTuple):
    """Each array is by walker first, and by lane last."""

    work: Floats
    sums: Floats
    pairs: Floats
    triangle: Floats
    stack: Ints
    chosen: Words
    tallies: Floats


class Listing(NamedTuple):
    """Models that score above `score[0]`, or were drawn. `length[0]` runs on when it is full."""

    score: Floats
    length: Ints
    values: Floats
    terms: Words
    lane: Ints


class Job(NamedTuple):
    """What stays the same from launch to launch."""

    tree: Tree
    scoring: Scoring
    offset: Ints
    root: Floats
    cost: Ints
    """By term and room below: the fuel that a step to such a node takes."""


class _FuelledBranch(NamedTuple):
    path: Ints
    low: int
    high: int
    with_node: bool
    cost: Ints
    gauge: Ints
    stack: Ints


_next_child = translated(tree_kernel.next_child)
_room_below = translated(tree_kernel.room_below)
_weight_of = translated(bound_kernel.weight_of)


@device_function
def _next_affordable(
    tree: Tree, branch: _FuelledBranch, chosen: Words, depth: int, level: int, below: int
) -> int:
    """Without fuel a node seems to have no more children, so the walk climbs out with its sums."""
    term = _next_child(tree, branch, chosen, depth, level, below)
    if depth < len(branch.path) or term < branch.stack[LOWEST, depth]:
        return term
    if branch.gauge[_FUEL] <= 0:
        branch.stack[UNVISITED, depth] = term
        return -1
    branch.gauge[_FUEL] -= branch.cost[term, _room_below(tree, depth, level) - 1]
    branch.gauge[_STEPS] += 1
    return term


@device_function
def _weight_of_all_lanes(log_prior: float, log_bf: float, rss: float) -> float:
    """Every thread adds in the same order, so all reach the same decision."""
    weights = cuda.shared.array(WARP, np.float64)
    weights[cuda.threadIdx.x] = _weight_of(log_prior, log_bf, rss)
    cuda.syncthreads()
    weight = 0.0
    for lane in range(cuda.blockDim.x):
        weight += weights[lane]
    cuda.syncthreads()
    return weight


@device_function
def _append(listing: Listing, value: float, chosen: Words, _: int) -> None:
    slot = cuda.atomic.add(listing.length, 0, 1)
    if slot < len(listing.values):
        listing.values[slot], listing.lane[slot] = value, cuda.threadIdx.x
        for word in range(len(chosen)):
            listing.terms[slot, word] = chosen[word]


@device_function
def _append_drawn(listing: Listing, _: int, weight: float, chosen: Words, lane: int) -> None:
    _append(listing, weight, chosen, lane)


_enumerate_branch = translated(
    enumerate_kernel.enumerate_branch,
    {
        tree_kernel.next_child: _next_affordable,
        bound_kernel.weight_of: _weight_of_all_lanes,
        tree_kernel.replace_lowest: _append,
        enumerate_kernel.list_drawn: _append_drawn,
    },
)


@device_function
def _lane_scoring(scoring: Scoring, lane: int) -> Scoring:
    return Scoring(
        scoring.formula,
        scoring.known_variance,
        scoring.scale,
        scoring.floor,
        scoring.determinant_power,
        scoring.by_level[:, lane : lane + 1],
        scoring.by_depth[:, lane : lane + 1],
        scoring.by_term[:, lane : lane + 1],
        scoring.absent[:, lane : lane + 1],
        scoring.budget,
    )


@cuda.jit(**({} if SIMULATED else {"max_registers": _REGISTERS}))
def walk(
    job: Job,
    walkers: Walkers,
    listing: Listing,
    branches: Ints,
    fuel: int,
    shift: float,
    quantum: float,
    carries: Floats,
) -> None:
    """Walker w of n takes branches w, w + n, ... while its fuel lasts. Nothing depends on timing
    but the order of the listing."""
    walker, lane = cuda.blockIdx.x, cuda.threadIdx.x
    tree, scoring = job.tree, _lane_scoring(job.scoring, lane)
    stack = walkers.stack[walker, :, :, lane]
    space = Workspace(
        job.offset,
        walkers.work[walker, :, lane : lane + 1],
        walkers.sums[walker, :, lane : lane + 1],
        walkers.pairs[walker, :, :, lane],
        cuda.local.array((_SCRATCH, 1), np.float64),
        stack[TERM],
        walkers.chosen[walker, :, lane],
        stack[LOWEST],
        walkers.triangle[walker, :, lane : lane + 1],
    )
    # A walk leaves the levels below the root as it found them, at zero.
    for row in range(job.offset[1]):
        space.sums[row, 0] = 0.0
    for row in range(len(tree.term_start) + 1):
        for column in range(len(tree.term_start)):
            space.pairs[row, column] = 0.0
    for row in range(len(job.root)):
        space.work[job.offset[0] + row, 0] = job.root[row, lane]
    for depth in range(stack.shape[1]):
        stack[UNVISITED, depth] = -1

    gauge = cuda.local.array(2, np.int64)
    gauge[_FUEL], gauge[_STEPS] = fuel, 0
    models = spent = 0.0
    at, taken, carry = walker, 0, carries[walker, lane]
    while at < len(branches) and gauge[_FUEL] > 0:
        task = branches[at]
        path = task[PATH : PATH + task[DEPTH]]
        branch = _FuelledBranch(path, 0, task[HIGH], task[WITH_NODE] == 1, job.cost, gauge, stack)
        count, shift, carry = _enumerate_branch(
            tree, branch, scoring, space, listing, shift, quantum, carry
        )
        models, spent = models + count, spent + space.scratch[SPENT, 0]
        # The way down is paid for afterwards, so that every branch that is taken gets shorter.
        for depth in range(len(path)):
            gauge[_FUEL] -= job.cost[path[depth], tree.max_terms - depth - 1]
        at, taken = at + cuda.gridDim.x, taken + 1

    tallies = walkers.tallies[walker, :, lane]
    tallies[SHIFT], tallies[MODELS], tallies[BUDGET_SPENT] = shift, models, spent
    tallies[BRANCHES], tallies[NODES] = taken, gauge[_STEPS]


@cuda.jit
def add_up(parts: Floats, factors: Floats, out: Floats) -> None:
    """The first rows of `parts`, times a factor for each thread, summed over the walkers."""
    lane = cuda.threadIdx.x
    for row in range(cuda.blockIdx.x, len(out), cuda.gridDim.x):
        value = 0.0
        for walker in range(len(factors)):
            value += factors[walker, lane] * parts[walker, row, lane]
        out[row, lane] = value


@cuda.jit
def clear(array: Floats) -> None:
    for at in range(cuda.grid(1), len(array), cuda.gridsize(1)):
        array[at] = 0
