"""What distributed arrays cost, against plain memory."""

from harness import Case, Program, Row, Side

OPENMP = {"OMP_PLACES": "cores", "OMP_PROC_BIND": "close", "OMP_WAIT_POLICY": "active"}
TWO_PLACES = {"CLAIMS_TILE": "core", "CLAIMS_MANAGER": "private"}
FIVE_TILES = {"CLAIMS_TOPOLOGY": "package:5 [numa] core:1 pu:1", "CLAIMS_MANAGER": "private"}
# For what the peers allocate themselves.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def command(program: str, *arguments: int) -> list[Program | int]:
    return [Program(f"bench/arrays/{program}"), *arguments]


def against_openmp(name: str, env: dict[str, str], program: str, *arguments: int) -> Case:
    ours = Side("claims", command(f"{program}-claims", *arguments), env)
    return Case(name, ours, [Side("libgomp", command(f"{program}-openmp", *arguments), OPENMP)])


def redistribution(places: int, env: dict[str, str]) -> Case:
    """From so many ranks to one more. Peers are bound to cores where there are enough."""
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1"]
    mpirun += ["-np", str(places + 1), "--bind-to"]
    ours = Side("claims", [*mpirun, "none", *command("rebalance-claims", 256, places)], env)
    peers = [
        Side(
            label, [*mpirun, "core" if places == 1 else "none", *command(program, 256)], HUGE_PAGES
        )
        for label, program in {
            "MPI_Alltoallv": "redistribute-alltoallv",
            "GA_Copy": "redistribute-ga",
            "pdgemr2d": "redistribute-scalapack",
        }.items()
    ]
    return Case("256MiB", ours, peers)


rebalance = Case(
    "256MiB",
    Side("claims", command("rebalance-claims", 256, 1), TWO_PLACES),
    [Side("memcpy", command("rebalance-memcpy", 256))],
)
triads = [
    against_openmp("one-place", {}, "triad", 1 << 24),
    against_openmp("two-places", TWO_PLACES, "triad", 1 << 24),
]
stencils = [
    against_openmp("256", TWO_PLACES, "stencil", 256, 500),
    against_openmp("4096", TWO_PLACES, "stencil", 4096, 2),
]

ROWS = [
    Row("rebalance-local", 20, "ms", [rebalance]),
    Row("triad", 0.97, "us", triads),
    Row("stencil", 0.95, "us", stencils),
    Row("redistribute-1-2", 1.7, "ms", [redistribution(1, {})]),
    Row("redistribute-4-5", 2.2, "ms", [redistribution(4, FIVE_TILES)]),
]
