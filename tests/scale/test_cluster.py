"""Tasks on threads, on joblib's processes and on a real Dask cluster."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from threadpoolctl import threadpool_info

import modelavg as mv
from modelavg._parallel import Workers, bar
from modelavg._parallel.parcels import Parcel
from modelavg.search.enumerate_kernel import enumerate_branch


@pytest.fixture(scope="module")
def client():
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_dask(client):
    client.wait_for_workers(2)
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


def assert_identical(fit, expected):
    pd.testing.assert_frame_equal(fit.coef, expected.coef, check_exact=True)
    pd.testing.assert_frame_equal(fit.models, expected.models, check_exact=True)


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


@pytest.mark.parametrize(
    "fit",
    [
        lambda: mv.bma("y ~ .", sample(80, 21), prior="g", n_jobs=2),
        lambda: mv.stack("y ~ .", sample(200, 16), prior="flat", max_terms=16, n_jobs=2),
    ],
    ids=["bma", "stack"],
)
def test_a_cluster_gives_the_same_bits(client, on_dask, fit):
    def executed():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    expected, before = fit(), executed()
    with on_dask():
        found = fit()
    assert executed() > before + 2
    assert_identical(found, expected)
    new = sample(5, 21)
    np.testing.assert_array_equal(found.predict(new), expected.predict(new))


def test_a_worker_killed_during_an_enumeration_changes_nothing(client, on_dask, monkeypatch):
    data, plain_map, killed = sample(80, 22), Workers.map, []
    expected = mv.bma("y ~ .", data, prior="g")

    def map_and_kill(self, *args):
        for place, result in enumerate(plain_map(self, *args)):
            if place == 2 and not killed:
                killed.append(min(client.run(os.getpid).values()))
                os.kill(killed[0], signal.SIGKILL)
            yield result

    monkeypatch.setattr(Workers, "map", map_and_kill)
    with on_dask():
        found = mv.bma("y ~ .", data, prior="g", n_jobs=2)
    assert killed
    assert_identical(found, expected)
    pd.testing.assert_frame_equal(found.coef_interval(), expected.coef_interval(), check_exact=True)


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
