"""What activities, teams and reinvades cost."""

from harness import Case, Program, Row, Side

SPINNING = {"OMP_PLACES": "cores", "OMP_PROC_BIND": "close", "OMP_WAIT_POLICY": "active"}
WORKLOADS = ("fib", "queens", "tree", "walks", "ranges")


def side(label: str, program: str, *arguments: str | int, **env: str) -> Side:
    return Side(label, [Program(f"bench/runtime/{program}"), *arguments], env)


def task_case(program: str, workload: str, cores: int) -> Case:
    peers = [
        side("libgomp", "tasks-libgomp", workload, cores, **SPINNING),
        side("libomp", "tasks-libomp", workload, cores, **SPINNING),
        side("oneTBB", "tasks-tbb", workload, cores),
        side("oneTBB, one context", "tasks-tbb-shared", workload, cores),
    ]
    return Case(workload, side("claims", program, workload, cores), peers)


def task_row(name: str, program: str, cores: int, target: float) -> Row:
    cases = [task_case(program, workload, cores) for workload in WORKLOADS]
    return Row(f"{name}-{cores}", target, "ns", cases, cores=cores)


def call_cases(cores: int) -> list[Case]:
    cases = [
        Case(
            f"{workload}-{cores}",
            side("claims", "tasks-typed", workload, cores, "whole"),
            [side("calls", "tasks-calls", workload, 1, "whole")],
        )
        for workload in WORKLOADS
    ]
    bare = side("claims", "bare-fib", cores), [side("calls", "bare-fib", 0)]
    return [*cases, Case(f"bare-fib-{cores}", *bare)]


def team_row(name: str) -> Row:
    peers = [side("libgomp", "team-libgomp", name, **SPINNING)]
    for pattern in ("hyper", "linear", "dist"):
        kinds = ("PLAIN", "FORKJOIN", "REDUCTION")
        env = {f"KMP_{kind}_BARRIER_PATTERN": f"{pattern},{pattern}" for kind in kinds}
        peers.append(side(f"libomp, {pattern}", "team-libomp", name, **SPINNING, **env))
    return Row(name, 2, "ns", [Case("empty", side("claims", "team-claims", name), peers)], 15)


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
    task_row("task", "tasks-typed", cores=1, target=3),
    task_row("task", "tasks-typed", cores=2, target=10),
    Row("task-call", 0.7, "ns", [*call_cases(1), *call_cases(2)]),
    task_row("async", "tasks-claims", cores=1, target=1.5),
    task_row("async", "tasks-claims", cores=2, target=6),
    team_row("fork-join"),
    team_row("barrier"),
    Row("reinvade-same", 3, "ns", [same], cores=1),
    Row("reinvade-change", 0.6, "ns", [change], rounds=15),
]
