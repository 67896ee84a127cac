"""device="cuda" against the CPU: in Numba's simulator, unless NUMBA_ENABLE_CUDASIM=0."""

import os
import pickle
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from cases import correlated, weights_by_terms
from numba import config, cuda
from numpy.testing import assert_allclose

import modelavg as mv
from modelavg._parallel import bar
from modelavg.search import averaging, block_walk
from modelavg.search.cuda import device, support
from modelavg.search.cuda.walk import CudaWalk


@pytest.fixture(autouse=True)
def launches(monkeypatch):
    """The simulator is slow, so jobs are small, and fuel is cut until they take many launches."""
    monkeypatch.setattr(averaging, "FEW_MODELS", 1)
    monkeypatch.setattr(device, "FUEL", 400)
    if config.ENABLE_CUDASIM:
        monkeypatch.setattr(CudaWalk, "lane_bits", 1)
    plain, seen = device.Device.walk, []

    def recording(*arguments):
        seen.append(plain(*arguments))
        return seen[-1]

    monkeypatch.setattr(device.Device, "walk", recording)
    # The simulator's scheduler spins, and holds the interpreter for this long at every barrier.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield seen
    sys.setswitchinterval(interval)


def same_on_both(formula, frame, **options):
    cpu, gpu = (mv.bma(formula, frame, device=name, **options) for name in ("cpu", "cuda"))
    assert gpu.diagnostics.exact
    assert gpu.diagnostics.n_models == cpu.diagnostics.n_models
    assert_allclose(gpu.coef, cpu.coef, rtol=1e-8, atol=1e-10)
    assert_allclose(gpu.joint_inclusion, cpu.joint_inclusion, atol=1e-10)
    assert_allclose(gpu.size_distribution, cpu.size_distribution, atol=1e-10)
    assert weights_by_terms(gpu) == pytest.approx(weights_by_terms(cpu), abs=1e-10)
    return cpu, gpu


@pytest.mark.parametrize(
    ("prior", "model_prior"),
    [
        ("zellner-siow", "beta-binomial"),
        ("g", mv.Dilution()),
        ("eb-local", mv.Bernoulli([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7])),
        ("aicc", "uniform"),
        (mv.Normal(0.5, sigma=1.3), "uniform"),
        (["hyper-g/n", mv.Normal(1)], mv.BetaBinomial(1, 5)),
    ],
    ids=str,
)
def test_priors(prior, model_prior, launches):
    same_on_both("y ~ .", correlated(1, 30, 7), prior=prior, model_prior=model_prior)
    assert len(launches) > 2


@pytest.mark.parametrize("options", [{}, {"max_terms": 2}, {"always": "x1", "max_terms": 4}])
def test_factors_heredity_and_caps(options, launches):
    frame = correlated(2, 60, 5).assign(f=list("abc") * 20)
    same_on_both("y ~ . + x0:x1 + x2:f", frame, prior="g", **options)
    assert launches


def test_a_whole_warp(monkeypatch, launches):
    monkeypatch.setattr(CudaWalk, "lane_bits", 5)
    same_on_both("y ~ .", correlated(3, 40, 7), prior="g")
    assert launches[0].tallies.shape[-1] == 32


def test_sharp_evidence_and_dependent_columns():
    frame = correlated(4, 2000, 6, noise=1e-3)
    same_on_both("y ~ .", frame.assign(both=frame.x0 + frame.x5), prior="g")


@pytest.mark.parametrize("signal", [(1.0, -0.6, 0.3), (0.0,)])
def test_the_best_models_survive_a_full_listing(signal, monkeypatch, launches):
    frame = correlated(5, 40, 8, signal)
    cpu = mv.bma("y ~ .", frame, prior="g")
    monkeypatch.setattr(block_walk, "SHORTLIST", 5)
    monkeypatch.setattr(device, "LISTED", 8)
    monkeypatch.setattr(device, "FUEL", 4000)
    gpu = mv.bma("y ~ .", frame, prior="g", device="cuda")
    assert any(launch.overflowed for launch in launches)
    assert gpu.models.terms.tolist() == cpu.models.terms[:5].tolist()
    assert_allclose(gpu.coef, cpu.coef, rtol=1e-9)


@pytest.mark.parametrize(("prior", "tol"), [("g", 1e-3), ("zellner-siow", 0.3)])
def test_pruning(prior, tol):
    frame = correlated(6, 60, 10, signal=(1.0, -1.0, 0.7, 0.6))
    whole = mv.bma("y ~ .", frame, prior=prior, search=mv.Exact(tol=0))
    fit = mv.bma("y ~ .", frame, prior=prior, search=mv.Exact(tol=tol), device="cuda")
    skipped, bound = 1 - whole.models.weight[0] / fit.models.weight[0], fit.diagnostics.skipped_mass
    assert fit.diagnostics.n_models < whole.diagnostics.n_models / 2
    assert 0 < skipped <= bound <= tol
    assert_allclose(fit.inclusion, whole.inclusion, atol=bound)


def test_the_same_lanes_skip_the_same_models(monkeypatch):
    monkeypatch.setattr(CudaWalk, "lane_bits", block_walk.BlockWalk.lane_bits)
    frame = correlated(7, 60, 10, signal=(1.0, -1.0, 0.7, 0.6))
    cpu, gpu = same_on_both("y ~ .", frame, prior="g", search=mv.Exact(tol=0.01))
    assert gpu.diagnostics.skipped_mass == pytest.approx(cpu.diagnostics.skipped_mass, rel=1e-9)
    assert gpu.diagnostics.skipped_mass > 0


def test_intervals_from_every_model():
    cpu, gpu = same_on_both("y ~ .", correlated(8, 40, 6), prior="g")
    assert_allclose(pickle.loads(pickle.dumps(gpu)).coef_interval(), cpu.coef_interval(), atol=1e-8)


def test_intervals_from_a_sample(monkeypatch, launches):
    frame = correlated(8, 40, 8)
    cpu = mv.bma("y ~ .", frame, prior="g")
    monkeypatch.setattr(averaging, "_KEEP_ALL", 0)
    monkeypatch.setattr(averaging, "_QUANTUM", 2e-3)
    gpu = mv.bma("y ~ .", frame, prior="g", device="cuda")
    launches.clear()
    error = (gpu.coef_interval() - cpu.coef_interval()).abs().max(axis=1)
    assert (error < 0.15 * cpu.coef["sd"]).all()
    weights = np.concatenate([launch.listed[0] for launch in launches])
    assert (weights >= 2e-3).sum() == (cpu.models.weight >= 2e-3).sum() < len(weights) < 256


def test_resuming_gives_the_unbroken_answer(tmp_path, monkeypatch, launches):
    frame, options = correlated(9, 40, 7), {"prior": "g", "device": "cuda"}
    whole, count = mv.bma("y ~ .", frame, **options), len(launches)
    plain, search = device.Device.walk, mv.Exact(checkpoint=tmp_path / "run")

    def interrupted(*arguments):
        if len(launches) == count + 3:
            raise KeyboardInterrupt
        return plain(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(device.Device, "walk", interrupted)
        with pytest.raises(KeyboardInterrupt):
            mv.bma("y ~ .", frame, search=search, **options)
    for _ in range(2):
        fit = mv.bma("y ~ .", frame, search=search, **options)
        assert len(launches) == 2 * count
        pd.testing.assert_frame_equal(fit.coef, whole.coef, check_exact=True)
        pd.testing.assert_frame_equal(fit.models, whole.models, check_exact=True)


def test_the_bar_fills_and_goes(monkeypatch):
    shares = []
    monkeypatch.setattr(bar._Bar, "show", lambda _: None)
    monkeypatch.setattr(bar._Bar, "hide", lambda self: shares.append(self._done / self._count))
    mv.bma("y ~ .", correlated(9, 40, 7), prior="g", device="cuda", progress=True)
    assert shares == [pytest.approx(1, abs=0.05)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "gpu"}, "device must be one of 'cpu', 'cuda'"),
        ({"search": "mcmc"}, "only enumerates"),
        ({"family": "binomial"}, "only for family='gaussian'"),
        ({"models": "nested"}, "only for models='all'"),
        ({"prior": mv.StudentT()}, "cannot use the prior StudentT"),
        ({"prior": mv.Normal(cov=np.eye(4) + 1)}, "independent coefficients"),
        ({"prior": mv.Normal(1), "model_prior": mv.Dilution()}, "no Dilution"),
    ],
)
def test_unsupported(options, message):
    frame = correlated(0, 40, 4).assign(y=np.arange(40) % 2)
    with pytest.raises(mv.InputError, match=message):
        mv.bma("y ~ .", frame, **{"device": "cuda", **options})


def test_a_hopeless_job_is_refused():
    with pytest.raises(mv.InputError, match="would take some"):
        mv.bma("y ~ .", correlated(0, 100, 70), device="cuda")


@pytest.mark.parametrize(
    ("installed", "message"), [(None, r"pip install 'modelavg\[cuda\]'"), (True, "no NVIDIA GPU")]
)
def test_a_missing_extra_or_gpu(installed, message, monkeypatch):
    monkeypatch.setattr(config, "ENABLE_CUDASIM", 0)
    monkeypatch.setattr(support, "find_spec", lambda _: installed)
    monkeypatch.setattr(cuda, "is_available", lambda: False)
    with pytest.raises(mv.InputError, match=message):
        mv.bma("y ~ .", correlated(0, 40, 4), device="cuda")


COMPILE = """
import pathlib, pickle, sys, types
from numba import cuda, typeof
from modelavg.search.cuda import kernels

# A call from one device function to another asks the GPU only for this.
cuda.dispatcher.get_current_device = lambda: types.SimpleNamespace(compute_capability=(9, 0))
folder = pathlib.Path(sys.argv[1])
for name, arguments in pickle.loads((folder / "launches").read_bytes()):
    signature = tuple(map(typeof, arguments))
    ptx, _ = cuda.compile_ptx(getattr(kernels, name).py_func, signature, cc=(9, 0))
    (folder / f"{name}.ptx").write_text(ptx)
"""


def on_host(value):
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(on_host, value))
    return value.copy_to_host() if hasattr(value, "copy_to_host") else value


@pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs the extra cuda, but no GPU")
def test_the_kernels_compile(tmp_path, monkeypatch):
    """The simulator checks no types. NVVM does, here for the arguments of real launches."""
    plain, seen = device._launch, {}

    def recording(kernel, warps, lanes, *arguments):
        kinds = tuple(str(getattr(each, "dtype", "")) for each in arguments)
        seen[kernel.__name__, kinds] = kernel.__name__, on_host(arguments)
        plain(kernel, warps, lanes, *arguments)

    monkeypatch.setattr(device, "_launch", recording)
    monkeypatch.setattr(device, "LISTED", 64)
    mv.bma("y ~ .", correlated(0, 40, 4), device="cuda")
    (tmp_path / "launches").write_bytes(pickle.dumps(list(seen.values())))
    real = os.environ | {"NUMBA_ENABLE_CUDASIM": "0"}
    subprocess.run([sys.executable, "-c", COMPILE, tmp_path], env=real, check=True)
    for name in ("walk", "add_up", "clear"):
        ptx = (tmp_path / f"{name}.ptx").read_text()
        assert ".target sm_90" in ptx
        assert ".entry" in ptx
        assert "call.uni" not in ptx, "a routine was not inlined"
