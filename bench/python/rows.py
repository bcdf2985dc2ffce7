"""The Python package, with conda-forge's Numba.

The round trips use Debian's interpreter, whose mpi4py has the Open MPI that Claims was built with.
"""

from functools import partial
from pathlib import Path

from harness import Case, Program, Row, Side

HERE = Path(__file__).parent
PYTHON = Program("bench/python/python")
MPIRUN = (
    "mpirun --allow-run-as-root --bind-to core --mca pml ob1 --mca btl self,vader -np 2".split()
)
LARGE = {"triad-16M": ("triad", 1 << 24), "stencil": ("stencil", 4096)}
SMALL = {"triad-1k": ("triad", 1000), "triad-100k": ("triad", 100_000)}


def script(label: str, name: str, *words: str | int, **env: str) -> Side:
    return Side(label, [PYTHON, "conda", str(HERE / name), *words], env)


def kernel(side: str, *work: str | int) -> Side:
    return script(side, "kernels.py", side, *work)


def prange(layer: str, *work: str | int, **env: str) -> Side:
    label = f"prange on {layer}"
    return script(label, "kernels.py", "prange", *work, NUMBA_THREADING_LAYER=layer, **env)


def against_prange(name: str, *work: str | int) -> Case:
    spinning = prange("omp", *work, OMP_WAIT_POLICY="active", OMP_PROC_BIND="true")
    return Case(name, kernel("claims", *work), [spinning, prange("tbb", *work)])


def round_trip(name: str, work: str | int) -> Case:
    def side(label: str, *options: str) -> Side:
        program = str(HERE / "round_trips.py")
        return Side(label, [*MPIRUN, PYTHON, "debian", *options, program, label, work])

    return Case(name, side("claims", "-m", "claims"), [side("mpi4py")])


def standalone(name: str, work: int) -> Case:
    ours = Side("Python", [Program("bench/python/standalone"), work])
    return Case(name, ours, [Side("C", [Program("bench/python/standalone-c"), work])])


def field(work: str) -> Case:
    ours, numpy = (script(side, "fields.py", side, work) for side in ("claims", "numpy"))
    return Case(work, ours, [numpy])


def pair(name: str, *work: str | int) -> Case:
    """Two serial programs show what two cores and their memory allow."""
    ours, limit = kernel("claims", *work, "pair"), kernel("serial", *work, "pair")
    return Case(name, ours, [prange("tbb", *work, "pair")], [limit])


row = partial(Row, rounds=5, long=True, packages="python")

ROWS = [
    row("py-kernel", 0.95, "µs", [against_prange(n, *w) for n, w in (SMALL | LARGE).items()]),
    row(
        "py-dask",
        2,
        "µs",
        [Case(n, kernel("claims", *w), [kernel("dask", *w)]) for n, w in LARGE.items()],
    ),
    row("py-pair", 1.5, "ms", [pair(name, *work) for name, work in LARGE.items()]),
    row(
        "py-ping-pong",
        0.9,
        "µs",
        [round_trip("8B", 8), round_trip("1MiB", 1 << 20), round_trip("call", "call")],
    ),
    row("py-standalone", 0.95, "ms", [standalone("stream", 0), standalone("random-access", 1)]),
    row("py-pfb", 4, "ms", [field("mean"), field("storage")]),
]
