"""Tasks on threads, on joblib's processes and on a real Dask cluster."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info

import modelavg as mv
from modelavg._parallel import Workers, bar, cluster
from modelavg._parallel.parcels import Parcel
from modelavg.search.enumerate_kernel import enumerate_branch


@contextmanager
def connected(count):
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=count, threads_per_worker=1, host="127.0.0.1", **quiet) as local,
        Client(local, set_as_default=False) as client,
    ):
        client.wait_for_workers(count, timeout=120)
        yield client


@pytest.fixture(scope="module")
def client():
    with connected(2) as client:
        yield client


@pytest.fixture
def on_dask(client):
    return lambda: joblib.parallel_config(backend="dask", client=client)


@pytest.fixture(params=["dask", "loky"])
def elsewhere(request):
    if request.param == "dask":
        return request.getfixturevalue("on_dask")
    return lambda: joblib.parallel_config(backend="loky", n_jobs=2)


def sample(n, p):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    return data.assign(y=0.5 * data.x0 + rng.normal(size=n))


def process_ids(workers, count=8):
    return set(workers.map(lambda _: os.getpid(), range(count), ""))


def test_results_come_in_order_from_other_processes(elsewhere):
    with elsewhere():
        found = list(Workers(2).map(lambda i: (i * i, os.getpid()), range(500), ""))
    assert [square for square, _ in found] == [i * i for i in range(500)]
    assert os.getpid() not in {process for _, process in found}


def test_a_slow_reader_holds_back_the_tasks(elsewhere):
    tasks = iter(range(10**9))
    with elsewhere():
        results = Workers(2).map(lambda i: i, tasks, "", count=10**9)
        assert next(results) == 0
        time.sleep(0.3)
        assert next(tasks) < 100
        results.close()


def test_an_error_arrives_as_itself(elsewhere):
    def fail(task):
        raise mv.InputError(f"Task {task} failed.")

    with elsewhere(), pytest.raises(mv.InputError, match=r"Task \d failed"):
        list(Workers(2).map(fail, range(4), ""))


def test_a_task_keeps_its_own_maps_and_blas_to_itself(elsewhere):
    def look(_):
        inner = set(Workers(2).map(lambda _: os.getpid(), range(3), ""))
        blas = {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}
        return inner == {os.getpid()} and blas <= {1}

    with elsewhere():
        assert all(Workers(2).map(look, range(4), ""))


def test_small_jobs_and_single_threads_stay_here(on_dask):
    with on_dask():
        assert process_ids(Workers(2).here) == {os.getpid()}
        assert process_ids(Workers.resolve(1, False)) == {os.getpid()}
        assert process_ids(Workers(2), count=1) == {os.getpid()}
        assert len(process_ids(Workers.resolve(None, False)) - {os.getpid()}) == 2


def test_a_job_that_joblib_put_on_a_worker_stays_there(on_dask):
    def stays():
        return set(Workers(2).map(lambda _: os.getpid(), range(4), "")) == {os.getpid()}

    with on_dask():
        assert all(joblib.Parallel(2)(joblib.delayed(stays)() for _ in range(2)))


def test_large_inputs_reach_each_worker_once(client, on_dask):
    shared = np.ones(1_500_000)
    with on_dask():
        copies = set(Workers(2).map(lambda _: (os.getpid(), id(shared)), range(100), ""))
    assert len(copies) == 2


def test_kernels_travel_by_name_and_views_keep_their_layout():
    view = np.zeros((4, 5, 6)).transpose(1, 2, 0)[1:, 1:, 1:]
    kernel, copy = Parcel((enumerate_branch, view)).contents
    assert kernel is enumerate_branch
    assert Parcel(kernel).__getstate__()["_packed"].size < 200
    assert (copy.shape, list(np.argsort(copy.strides))) == (view.shape, [1, 0, 2])


def sample_of_classes(n, p):
    return sample(n, p).eval("y = y > 0")


def sample_of_signals(n, p):
    data = sample(n, p)
    return data.assign(y=data.y + data.iloc[:, :6].sum(axis=1))


def ridge_stack():
    options = {"family": "binomial", "models": "full", "prior": [mv.Normal(0.1), mv.Normal(1)]}
    return mv.stack("y ~ .", sample_of_classes(200, 5), cv=12, n_jobs=2, **options)


JOBS = {
    "enumeration": lambda: mv.bma("y ~ .", sample(80, 21), prior="g", n_jobs=2),
    "pruned": lambda: mv.bma("y ~ .", sample_of_signals(200, 26), prior="g", n_jobs=2),
    "chains": lambda: mv.bma("y ~ .", sample(80, 12), search="mcmc", n_jobs=2),
    "logistic": lambda: mv.bma("y ~ .", sample_of_classes(80, 10), family="binomial", n_jobs=2),
    "pricing": lambda: mv.stack("y ~ .", sample(200, 16), prior="flat", max_terms=16, n_jobs=2),
    "folds": ridge_stack,
    "replications": lambda: mv.simulate(
        "y ~ x1 + x2", ["y ~ x1", "y ~ x2"], n=[20, 30, 40, 50], replications=600, n_jobs=2
    ),
}


def tables(result):
    if not isinstance(result, mv.Average):
        return [result.losses]
    diagnostics = result.diagnostics
    counts = pd.DataFrame([[diagnostics.n_models, diagnostics.skipped_mass]])
    return [result.coef, result.models, counts, pd.DataFrame(result.predict(sample(5, 26)))]


def assert_identical(found, expected):
    for table, other in zip(tables(found), tables(expected), strict=True):
        pd.testing.assert_frame_equal(table, other, check_exact=True)


@pytest.mark.parametrize("job", JOBS)
def test_a_cluster_gives_the_same_bits(client, on_dask, job):
    def executed():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    expected, before = JOBS[job](), executed()
    with on_dask():
        found = JOBS[job]()
    assert executed() > before + 2
    assert_identical(found, expected)
    assert job != "pruned" or found.diagnostics.skipped_mass > 0


def test_workers_killed_in_mid_run_change_nothing(monkeypatch):
    plain, doomed = cluster.on_backend, []

    def run_and_kill(*args):
        for result in plain(*args):
            if doomed:
                os.kill(doomed.pop(), signal.SIGKILL)
            yield result

    monkeypatch.setattr(cluster, "on_backend", run_and_kill)
    # One worker is spared, since Dask does not always replace the dead.
    with connected(3) as client:
        for job, victim in zip(("pruned", "chains"), client.run(os.getpid).values(), strict=False):
            expected = JOBS[job]()
            doomed.append(victim)
            with joblib.parallel_config(backend="dask", client=client):
                found = JOBS[job]()
            assert not doomed
            assert_identical(found, expected)


def test_an_interrupt_cancels_what_waits_on_the_cluster(client, on_dask, tmp_path):
    def work(task):
        (tmp_path / str(task)).touch()
        time.sleep(0.1)

    def tasks():
        yield from range(8)
        raise KeyboardInterrupt

    with on_dask(), pytest.raises(KeyboardInterrupt):
        list(Workers(2).map(work, tasks(), "", count=100))
    with on_dask():
        process_ids(Workers(2))
    assert len(list(tmp_path.iterdir())) < 8


def test_ctrl_c_ends_a_program_whose_tasks_would_never_end():
    script = """
import itertools, os, signal, sys, time
from modelavg._parallel import Workers

def endless(task):
    for step, _ in enumerate(Workers(1).map(time.sleep, itertools.repeat(0.01), "", 10**9)):
        if (task, step) == (0, 5):
            os.kill(os.getpid(), signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    list(Workers(2, progress=True).map(endless, range(100), ""))
except KeyboardInterrupt:
    print("stopped", "joblib" in sys.modules)
"""
    source = {"PYTHONPATH": str(Path(mv.__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | source, capture_output=True, timeout=60
    )
    assert (done.stdout.strip(), done.stderr) == (b"stopped False", b"")


def test_the_bar_shows_the_time_left(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(bar, "_SECONDS_BEFORE_BAR", 0)
    shown = ""
    for _ in Workers(2, progress=True).map(time.sleep, [0.05] * 1000, "[b]Models"):
        if " left" in (shown := shown + capsys.readouterr().err):
            break
    assert "[b]Models" in shown
    assert " left" in shown
