"""What only a real process shows: its imports, signals and streams."""

import os
import signal
import subprocess
import sys

import pytest

import modelavg as mv

MODELAVG = [sys.executable, "-m", "modelavg"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--version"], f"modelavg {mv.__version__}\n"),
        (["--help"], "modelavg bma uscrime --target y"),
        (["stack", "--help"], "--cv 5 --groups shop"),
    ],
)
def test_help_imports_nothing_heavy(arguments, expected):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = subprocess.run(
        [*MODELAVG, *arguments], env=environment, capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert expected in result.stdout
    assert imported & {"typer", "numba", "numpy", "pandas"} == {"typer"}


@posix
def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*MODELAVG, "--version"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


@posix
def test_ctrl_c_is_quiet(tmp_path):
    path = tmp_path / "slow.csv"
    os.mkfifo(path)
    arguments = [*MODELAVG, "bma", path, "--target", "y"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE) as process:
        with path.open("w"):  # waits until the command has begun to read
            process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, b"")
