"""The tests' own process sees two places of two cores. Scripts get any machine."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

os.environ |= {"CLAIMS_MANAGER": "private", "CLAIMS_TOPOLOGY": "numa:2 core:2 pu:1"}
os.environ.pop("CLAIMS_TILE", None)

import claims  # noqa: E402

MPIRUN = [sys.executable, Path(__file__).parents[1] / "hosts/launcher.py", "-np", "2"]


@pytest.fixture
def claim():
    with claims.invade("cores(4)") as claim:
        yield claim


@pytest.fixture(params=["native", "plain"])
def mode(request, monkeypatch):
    monkeypatch.setattr(claims._variants, "has_numba", lambda: request.param == "native")
    return request.param


@pytest.fixture
def mpirun():
    if os.environ.get("TEST_MPI") == "0":
        pytest.skip("Claims was built without MPI")
    return MPIRUN


@pytest.fixture
def script(tmp_path):
    """Runs Python text in a process of its own, and gives what it printed."""

    def run(text, launcher=(), options=(), real=False, status=0, **variables):
        path = Path(tmp_path, "script.py")
        path.write_text(textwrap.dedent(text))
        env = {k: v for k, v in os.environ.items() if not k.endswith("_NUM_THREADS")} | variables
        if real:
            del env["CLAIMS_TOPOLOGY"]
        command = [*launcher, sys.executable, *options, path]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=100)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout if status == 0 else done.stderr

    return run
