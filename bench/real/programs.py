"""Programs from Debian that know nothing of Claims, each with about a second of fixed work."""

import random
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from sysconfig import get_config_var

# Debian's modules are installed for this interpreter, which need not be the first in PATH.
PYTHON = "/usr/bin/python3"
OPENMP_BLAS = {"LD_LIBRARY_PATH": f"/usr/lib/{get_config_var('MULTIARCH')}/openblas-openmp"}
MPI_AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


@dataclass(frozen=True)
class Workload:
    """The command runs in an empty folder inside the one that `make_input` has filled."""

    command: Sequence[str]
    results: str = "stdout"  # a pattern for the files that make the digest
    env: Mapping[str, str] = field(default_factory=dict)
    make_input: Callable[[Path], None] | None = None


def call(folder: Path, command: str) -> None:
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


def make_water(folder: Path) -> None:
    includes = [f'#include "amber99sb.ff/{name}.itp"' for name in ("forcefield", "tip3p")]
    topology = [*includes, "[ system ]", "TIP3P", "[ molecules ]", ""]
    settings = [
        "dt = 0.0005",
        "coulombtype = PME",
        "gen-vel = yes",
        "gen-temp = 280",
        "gen-seed = 7",
    ]
    (folder / "topol.top").write_text("\n".join(topology))
    (folder / "grompp.mdp").write_text("\n".join(settings) + "\n")
    call(folder, "gmx solvate -cs -box 2.8 -p -o conf.gro")
    call(folder, "gmx grompp -maxwarn 2")


def make_picture(size: str) -> Callable[[Path], None]:
    return lambda folder: call(
        folder, f"convert -seed 7 -size {size} plasma:fractal -depth 8 in.png"
    )


def make_sources(folder: Path) -> None:
    function = """
void relax{n}(int size, float u[size][size]) {{
    for (int y = 1; y < size - 1; y++)
        for (int x = 1; x < size - 1; x++)
            u[y][x] = (u[y - 1][x] + u[y + 1][x] + u[y][x - 1] + u[y][x + 1]) / {n};
}}"""
    units = [f"unit{i}" for i in range(8)]
    for i, unit in enumerate(units):
        (folder / f"{unit}.c").write_text("".join(function.format(n=i + n) for n in range(4, 20)))
    objects = " ".join(f"{unit}.o" for unit in units)
    (folder / "Makefile").write_text(f"VPATH = ..\nCFLAGS = -O2\nall: {objects}\n")


def make_log(folder: Path) -> None:
    draw = random.Random(7)
    lines = [f"GET /item/{draw.randrange(10**5)} {draw.randrange(900)}\n" for _ in range(50_000)]
    (folder / "log").write_text("".join(draw.choices(lines, k=900_000)))


def python(source: str, env: Mapping[str, str]) -> Workload:
    return Workload([PYTHON, "-c", source], env=env)


BOOSTING = """
from sklearn.datasets import make_hastie_10_2
from sklearn.ensemble import HistGradientBoostingClassifier
x, y = make_hastie_10_2(30000, random_state=7)
model = HistGradientBoostingClassifier(max_iter=220, early_stopping=False, random_state=7)
print(model.fit(x, y).decision_function(x[::50]).tobytes().hex())
"""
FACTORING = """
import numpy
matrix = numpy.random.default_rng(7).normal(size=(700, 700))
for shift in range(3):
    print(numpy.linalg.svd(matrix + shift)[1].tobytes().hex())
"""
POOL = """
import multiprocessing, numpy
def spectrum(seed):
    return numpy.linalg.svd(numpy.random.default_rng(seed).normal(size=(300, 300)))[1].tobytes()
with multiprocessing.Pool(2) as pool:
    print(b"".join(pool.imap(spectrum, range(36))).hex())
"""
SERIAL = """
state = 7
for _ in range(4_500_000):
    state = state * 48271 % 2147483647
print(state)
"""
# Without the last two options, GROMACS tunes itself by the clock and its results vary.
MDRUN = ["mdrun", "-s", "../topol.tpr", "-nsteps", "350", "-reprod", "-notunepme"]

WORKLOADS = {
    "sklearn": python(BOOSTING, OPENMP_BLAS),
    "numpy": python(FACTORING, OPENMP_BLAS),
    "gromacs": Workload(["gmx", *MDRUN, "-ntmpi", "1"], "confout.gro", {}, make_water),
    "hybrid": Workload(
        ["mpirun", "-np", "2", "gmx_mpi", *MDRUN], "confout.gro", MPI_AS_ROOT, make_water
    ),
    "magick": Workload(
        ["convert", "../in.png", "-resize", "150%", "-blur", "0x5", "-sharpen", "0x1", "ppm:-"],
        make_input=make_picture("800x600"),
    ),
    "make": Workload(["make", "-j2", "-f", "../Makefile"], "*.o", {}, make_sources),
    "pool": python(POOL, {**OPENMP_BLAS, "OMP_NUM_THREADS": "1"}),
    "serial": python(SERIAL, {}),
    "zstd": Workload(["zstd", "-T0", "-9", "-B1M", "-c", "../log"], make_input=make_log),
    "thumbnail": Workload(
        ["convert", "../in.png", "-blur", "0x3", "-thumbnail", "25%", "ppm:-"],
        make_input=make_picture("600x450"),
    ),
}


def integral(program: Path) -> Workload:
    """The one program here that uses Claims. It is elastic."""
    return Workload([str(program), "x*sin(x^2)^2", "0", "2400"])
