"""Loops, calls to a busy place, a tree search over places, and activities that wait for events."""

from harness import Case, Program, Row, Side

SPINNING = {"OMP_PLACES": "cores", "OMP_PROC_BIND": "close", "OMP_WAIT_POLICY": "active"}
TWO_PLACES = {"CLAIMS_TILE": "core", "CLAIMS_MANAGER": "private"}
MPIRUN = ["mpirun", "--allow-run-as-root", "--bind-to", "core", "--mca", "pml", "ob1", "-np", "2"]


def side(label: str, program: str, *arguments: str | int, **env: str) -> Side:
    return Side(label, [Program(f"bench/tasks/{program}"), *arguments], env)


def openmp(name: str, *arguments: str | int) -> list[Side]:
    return [side(each, f"{name}-{each}", *arguments, **SPINNING) for each in ("libgomp", "libomp")]


def loop_case(kind: str, indices: int) -> Case:
    tbb = [side(f"oneTBB, {p}", f"loops-tbb-{p}", kind, indices) for p in ("auto", "static")]
    ours = side("claims", "loops-claims", kind, indices)
    return Case(f"{kind}-{indices}", ours, [*openmp("loops", kind, indices), *tbb])


def loop_row(name: str, target: float, *sizes: int) -> Row:
    return Row(name, target, "ns", [loop_case(k, size) for k in ("for", "sum") for size in sizes])


def busy_case(work: str) -> Case:
    idle = side("idle, plus 10 us", "at-busy", "idle", **TWO_PLACES)
    return Case(work, side("claims", "at-busy", work, **TWO_PLACES), [idle])


def search_cases(seed: int) -> list[Case]:
    places = side("claims", "search-claims", seed, **TWO_PLACES)
    ranks = Side("claims", [*MPIRUN, *places.command])
    return [
        Case(f"one-process-{seed}", places, openmp("search", seed)),
        Case(f"two-ranks-{seed}", ranks, openmp("search", seed)),
    ]


def cholesky_case(tile: int) -> Case:
    size = (tile, 1024 // tile)
    return Case(f"tile-{tile}", side("claims", "cholesky-claims", *size), openmp("cholesky", *size))


ROWS = [
    loop_row("loop-short", 5, 100),
    loop_row("loop-any", 0.97, *(10**power for power in range(3, 8))),
    Row("at-busy", 0.5, "us", [*map(busy_case, ("chain", "yield", "for", "spawn"))], 3, paced=True),
    Row("search-places", 0.97, "ms", [*search_cases(1), *search_cases(2)], rounds=5, long=True),
    Row("cholesky", 1, "ms", [*map(cholesky_case, (64, 128, 256))], rounds=5, long=True),
]
