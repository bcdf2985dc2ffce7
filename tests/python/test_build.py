"""`python -m claims build`. Those with the mark `slow` run in CI's step with conda-forge."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "python/examples"

PROGRAM = """\
import sys
import numpy as np
import claims

@claims.kernel
def number(a, first, step=2):
    for i in range(len(a)):
        if step < 0:
            raise OverflowError("backwards")
        a[i] = (first + i) * step

@claims.kernel
def increment(a):
    a += 1

@claims.kernel(halo="old")
def add_neighbours(new, old):
    new += old[:-2] + old[2:]

def neighbours(n):
    with claims.invade("places(2)") as claim:
        old, new = claim.zeros(n, halo=1), claim.zeros(n, halo=1)
        increment(old)
        old.exchange()
        add_neighbours(new, old)
        return new.sum()

def total(n, step):
    with claims.invade("places(2)") as claim:
        claim.reinvade()
        x = claim.zeros(n, np.int64, follow=True)
        number(x, step=step)
        claim.echo(1, np.zeros(8))
        return x.sum(), np.asarray(x)[-1], claim.places

def main(n=10, step=3, ratio=0.1):
    assert neighbours(5000) == 9998
    for _ in range(2):
        results = total(n, step)
    print(f"{results[0]:8d}|{results[1]:<6}|{ratio:+.3e}|µ", results[2], n > 3, sep=";")
    print(np.float32(ratio))
    for value in ratio + 0.2, 1e16, 1e15, 1e-5, 100.0, -0.0, np.inf, 1 / 3:
        print(value, end=" ")

if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
"""


def run(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def build(script, folder, status=0):
    errors = run(sys.executable, "-m", "claims", "build", script, "-o", folder / "a", status=status)
    return errors if status else folder / "a"


def test_an_executable_prints_what_the_interpreter_does(tmp_path, mpirun):
    (tmp_path / "program.py").write_text(PROGRAM, "utf-8")
    program = build(tmp_path / "program.py", tmp_path)
    assert (
        "python" not in run("readelf", "--dynamic", "--wide", program).split("RUNPATH")[0].lower()
    )
    expected = run("env", "NUMBA_DISABLE_JIT=1", sys.executable, tmp_path / "program.py", "100")
    assert expected.startswith(
        "   14850|297   |+1.000e-01|µ;2;True\n0.1\n0.30000000000000004 1e+16"
    )
    assert run(program, "100") == run(*mpirun, program, "100") == expected
    assert "OverflowError: backwards (" in run(program, "4", "-1", status=1)
    assert "[n=10] [step=3] [ratio=0.1]" in run(program, "1.5", status=2)


@pytest.mark.slow
def test_an_executable_frees_the_arrays_that_it_drops(tmp_path):
    script = tmp_path / "loop.py"
    script.write_text(
        "import claims\n"
        "def main():\n"
        "    with claims.invade() as claim:\n"
        "        for _ in range(40):\n"
        "            claim.zeros(1 << 21).fill(1)\n"
    )
    # Measured by a small process, since a child's peak starts at its parent's size.
    peak = "import os, sys, resource; assert os.system(sys.argv[1]) == 0; "
    peak += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    assert int(run(sys.executable, "-c", peak, build(script, tmp_path))) < 200 << 10  # KiB


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "open('file')",
        "print(np.random.rand())",
        "print(f'{1:,d}')",
        "print(f'{1:<05d}')",
        "print([1])",
        "claims.invade().zeros(9, np.int8).sum()",
        "with np.errstate(): pass",
        "claims.invade('cores(1)').at(0, abs, 1)",
        "1 +",
    ],
)
def test_what_cannot_be_compiled_gets_its_line(tmp_path, line):
    script = tmp_path / "bad.py"
    script.write_text(f"import claims, numpy as np\ndef main():\n    print(1)\n    {line}\n")
    errors = build(script, tmp_path, status=1)
    assert "Traceback" not in errors and ("bad.py:4:" in errors or 'bad.py", line 4' in errors)
    assert not os.path.exists(tmp_path / "a")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name, arguments, text, count",
    [
        ("stream", ["5000", "2"], "mean 7.0\n", 3),
        ("random_access", ["8", "3"], ", 0 entries", 1),
        ("ping_pong", ["128", "2"], "MB/s", 3),
    ],
)
def test_each_example_runs_at_each_step(tmp_path, mpirun, name, arguments, text, count):
    script = EXAMPLES / f"{name}.py"
    for command in (
        ["env", "NUMBA_DISABLE_JIT=1", sys.executable, script],
        [*mpirun, sys.executable, "-m", "claims", script],
        [*mpirun, build(script, tmp_path)],
    ):
        assert run(*command, *arguments).count(text) == count
