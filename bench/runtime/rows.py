"""What activities, teams and reinvades cost."""

from harness import Case, Program, Row, Side

SPINNING = {"OMP_PLACES": "cores", "OMP_PROC_BIND": "close", "OMP_WAIT_POLICY": "active"}


def side(label: str, program: str, *arguments: str | int, **env: str) -> Side:
    return Side(label, [Program(f"bench/runtime/{program}"), *arguments], env)


def task_case(workload: str, cores: int) -> Case:
    peers = [
        side("libgomp", "tasks-libgomp", workload, cores, **SPINNING),
        side("libomp", "tasks-libomp", workload, cores, **SPINNING),
        side("oneTBB", "tasks-tbb", workload, cores),
        side("oneTBB, one context", "tasks-tbb-shared", workload, cores),
    ]
    return Case(workload, side("claims", "tasks-claims", workload, cores), peers)


def task_row(cores: int, target: float) -> Row:
    cases = [task_case(workload, cores) for workload in ("fib", "queens", "tree")]
    return Row(f"task-{cores}", target, "ns", cases, cores=cores)


def team_row(name: str) -> Row:
    peers = [side("libgomp", "team-libgomp", name, **SPINNING)]
    for pattern in ("hyper", "linear", "dist"):
        kinds = ("PLAIN", "FORKJOIN", "REDUCTION")
        env = {f"KMP_{kind}_BARRIER_PATTERN": f"{pattern},{pattern}" for kind in kinds}
        peers.append(side(f"libomp, {pattern}", "team-libomp", name, **SPINNING, **env))
    return Row(name, 1.5, "ns", [Case("empty", side("claims", "team-claims", name), peers)], 15)


same = Case(
    "one-core",
    side("claims", "reinvade-claims", "same"),
    [side("getppid", "reinvade-bare", "getppid")],
)
change = Case(
    "grow-and-shrink",
    side("claims", "reinvade-claims", "change"),
    [side(f"bare, server {where}", "reinvade-bare", where) for where in ("unpinned", "pinned")],
)

ROWS = [
    task_row(cores=1, target=3),
    task_row(cores=2, target=5),
    team_row("fork-join"),
    team_row("barrier"),
    Row("reinvade-same", 3, "ns", [same], cores=1),
    Row("reinvade-change", 0.6, "ns", [change], rounds=15),
]
