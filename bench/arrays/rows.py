"""What distributed arrays cost, against plain memory."""

from harness import Case, Program, Row, Side

OPENMP = {"OMP_PLACES": "cores", "OMP_PROC_BIND": "close", "OMP_WAIT_POLICY": "active"}
TWO_PLACES = {"CLAIMS_TILE": "core", "CLAIMS_MANAGER": "private"}


def command(program: str, *arguments: int) -> list[Program | int]:
    return [Program(f"bench/arrays/{program}"), *arguments]


def against_openmp(name: str, env: dict[str, str], program: str, *arguments: int) -> Case:
    ours = Side("claims", command(f"{program}-claims", *arguments), env)
    return Case(name, ours, [Side("libgomp", command(f"{program}-openmp", *arguments), OPENMP)])


rebalance = Case(
    "256MiB",
    Side("claims", command("rebalance-claims", 256), TWO_PLACES),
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
    Row("rebalance-local", 20, "us", [rebalance]),
    Row("triad", 0.97, "us", triads),
    Row("stencil", 0.95, "us", stencils),
]
