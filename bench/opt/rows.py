"""What claims-opt's rewrites gain, and what its check costs."""

from pathlib import Path

from harness import Case, Command, Program, Row, Side

MPIRUN = "mpirun --allow-run-as-root --bind-to core --mca pml ob1 --mca btl self,vader -np 2"
TIME_DEMO = str(Path(__file__).with_name("time-demo"))


def side(label: str, name: str, *arguments: int, launcher: Command = ()) -> Side:
    command = [*launcher, Program(f"bench/opt/opt-{name}-{label}"), *arguments]
    return Side(label, command, {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"})


def saxpy(rows: int, columns: int) -> Case:
    ours, by_hand, original = (
        side(label, "saxpy", rows, columns, 2, launcher=MPIRUN.split())
        for label in ("rewritten", "by-hand", "original")
    )
    return Case(f"{rows}x{columns}", ours, [by_hand], beside=[original])


def gram(n: int, calls: int) -> Case:
    return Case(str(n), side("rewritten", "gram", n, calls), [side("original", "gram", n, calls)])


check = Case(
    "claims-pfb",
    Side("claims-opt", [TIME_DEMO, Program("apps/opt/claims-opt")]),
    [Side("cc -O2", [TIME_DEMO])],
)

ROWS = [
    Row("opt-saxpy", 0.9, "us", [saxpy(1, 4096), saxpy(256, 256), saxpy(2048, 2048)]),
    Row("opt-gram", 1.8, "us", [gram(1000, 60)], rounds=3, cores=1, long=True),
    Row("opt-gram-small", 0.95, "us", [gram(40, 20_000)], cores=1),
    Row("opt-check", 1, "s", [check], rounds=3, cores=1, long=True),
]
