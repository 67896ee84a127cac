"""Spaces too large to score whole: sampling, and skipping subtrees."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import data, growth, memory, ours
from benchmarks.peers import bas
from benchmarks.rows import Check, Faster, Row, Within, difference
from benchmarks.timing import Measured, MissingPeer, Skipped, Timed, measure, measure_peer

_ACCURACY = 0.001
_AGREEMENT = 0.05
_PATIENCE = 20
"""BAS gets about this many times our time. While its seeds disagree, that is a lower bound."""


def sampled_growth(quick: bool) -> Iterator[Row]:
    """A sampler's time is scaled to what an RMSE of 0.001 would take, from its squared error."""
    sample = data.growth()
    exact = np.array(list(json.loads(growth.RESULT.read_text())["inclusion"].values()))

    def scaled(run: Callable[[int, int], Timed], seeds: int, _: object, threads: int) -> Timed:
        runs = [run(seed, threads) for seed in range(2 if quick else seeds)]
        square = np.mean([(one.answer - exact) ** 2 for one in runs])
        return Timed(np.mean([one.seconds for one in runs]) * square / _ACCURACY**2, square**0.5)

    def mine(seed: int, threads: int) -> Timed:
        run = ours.bma(sample, threads, search="mcmc", random_state=seed, **growth.SETTINGS)
        return replace(run, answer=run.answer.by_term.to_numpy())

    def theirs(seed: int, threads: int) -> Timed:
        length = {"iterations": 1e5 if quick else 1e6, "most_models": 2**18}
        run = bas.sampled(sample, threads, g=1681, uniform=True, seed=seed, **length)
        return replace(run, answer=run.answer.inclusion)

    own = measure(partial(scaled, mine, 20), int, 1)
    peer = measure_peer("BAS MCMC", partial(scaled, theirs, 5), int, 1, warm_up=False)
    work = f"Sampled `bma`, growth data, time to an RMSE of {_ACCURACY}"
    yield Row(work, own, peer, Faster(100), [Check("RMSE of one run", own.answer, 0.005)])


def strong_terms(quick: bool) -> Iterator[Row]:
    p, noise_p = (30, 20) if quick else (45, 28)
    exact = partial(ours.bma, prior="g", search="exact")
    mine = measure(exact, partial(data.sparse_truth, n=1000, p=p, active=20), 3)
    noise = partial(data.regression, n=200, p=noise_p, active=0)
    peer = measure(exact, noise, 3, name=f"ours on pure noise, p {noise_p}")
    sampled = ours.bma(data.sparse_truth(0, 1000, p, 20), 2, prior="g", search="mcmc").answer
    checks = [
        Check("skipped mass", mine.answer.fit.diagnostics.skipped_mass, 1e-10),
        difference("inclusion from sampling", mine.answer.by_term, sampled.by_term, 0.03),
    ]
    yield Row(f"Exact `bma`, n 1000, p {p}, 20 strong terms", mine, peer, Within(10), checks)


def wide(quick: bool) -> Iterator[Row]:
    shape = (500, 300 if quick else 10_000, 10, 0.9)

    def make(case: int) -> data.Sample:
        return data.sparse_truth(case, *shape)

    mine = measure(partial(ours.bma, prior="g"), make, 3)
    again = ours.bma(make(0), 2, prior="g", random_state=1)
    checks = [difference("between seeds", mine.answer.by_term, again.answer.by_term, _AGREEMENT)]
    peak = Check("peak MB", memory.peak_megabytes(*shape), 1000)
    peer = _bas_given(make(0), _PATIENCE * mine.seconds[2])
    work = f"Sampled `bma`, n 500, p {shape[1]:,}, time until two seeds agree within {_AGREEMENT}"
    yield Row(work, mine, peer, Faster(5), checks, [peak])


def _bas_given(sample: data.Sample, most_seconds: float) -> Measured | Skipped:
    run = partial(bas.sampled, sample, 1, g=len(sample.y), uniform=False, most_models=20_000)
    iterations = 10 * sample.x.shape[1]
    try:
        while (first := run(iterations=iterations, seed=0)).seconds < most_seconds / 2:
            iterations *= int(min(8, most_seconds / first.seconds))
        apart = np.abs(first.answer.inclusion - run(iterations=iterations, seed=1).answer.inclusion)
    except MissingPeer as reason:
        return Skipped("BAS MCMC", str(reason))
    name = f"BAS MCMC, seeds {apart.max():.2f} apart after {iterations:,} steps"
    return Measured(name, {1: first.seconds}, first.answer)


JOBS = {"sampled": sampled_growth, "pruned": strong_terms, "wide": wide}
