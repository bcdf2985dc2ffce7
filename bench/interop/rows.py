"""Programs that were not written for Claims: OpenMP under `claims run`, and MPI ranks."""

import sys

from harness import Case, Command, Program, Row, Side

TIMED, CORUN = Program("bench/interop/timed"), Program("bench/sharing/corun")
INTEGRATE = Program("apps/integrate/claims-integrate")
REGIONS = Program("bench/interop/regions")
RUN: Command = [Program("apps/claims/claims"), "run", "--"]
MPIRUN: Command = ["mpirun", "--allow-run-as-root", "-np", 2, "--mca", "pml", "ob1", "--bind-to"]
ONE_THREAD = {"OMP_NUM_THREADS": "1"}

start = Case(
    "true",
    Side("claims run", [TIMED, 100, *RUN, "true"]),
    [Side("taskset", [TIMED, 100, "taskset", "-c", 0, "true"])],
)

FINE: Command = [REGIONS, 1, 25000, 20, 0]
alone = Case("20us", Side("claims", [TIMED, 1, *RUN, *FINE]), [Side("plain", [TIMED, 1, *FINE])])


def tuned(label: str, mode: str, **env: str) -> Side:
    return Side(label, [CORUN, mode, *FINE, "+", *FINE], env)


pair = Case(
    "20us",
    Side("claims", [CORUN, "together", *RUN, *FINE, "+", *RUN, *FINE]),
    [tuned("one after the other", "in-turn")],
    [
        tuned("static halves", "halves"),
        tuned("one thread each", "together", OMP_NUM_THREADS="1"),
        tuned("passive", "together", OMP_WAIT_POLICY="passive"),
        tuned("default", "together"),
    ],
)

GAPS: Command = [REGIONS, 4, 50, 1000, 50]
FILLER: Command = [INTEGRATE, "x*sin(x^2)^2", 0, 950, "--background"]
gaps = Case(
    "50ms",
    Side("claims", [CORUN, "together", *RUN, *GAPS, "+", *FILLER]),
    [Side("total work over cores", [CORUN, "ideal", *GAPS, "+", *FILLER])],
    [Side("plain Linux", [CORUN, "together", *GAPS, "+", *FILLER])],
)

imbalance = Case(
    "3-to-1",
    Side("claims", [*MPIRUN, "none", Program("bench/interop/imbalance-claims")]),
    [
        Side(
            "1 core a rank",
            [*MPIRUN, "core", Program("bench/interop/imbalance-mpi")],
            ONE_THREAD,
        )
    ],
)

RUNTIMES = ("libgomp", "libomp")


LEND: Command = [RUN[0], "run", "--lend", "--cores", 2, *MPIRUN, "none"]
# The variable only makes the harness build the library.
NEEDS_LIBRARY = {"NEEDS": Program("interop/libclaims-lend.so")}


def lending(*program: Program | str | int) -> Side:
    return Side("claims run --lend", [*LEND, *program], NEEDS_LIBRARY)


def steps(name: str, *arguments: int) -> list[Case]:
    programs = {runtime: Program(f"bench/interop/steps-{runtime}") for runtime in RUNTIMES}
    return [
        Case(
            f"{name}, {runtime}",
            lending(program, *arguments),
            [Side("1 core a rank", [*MPIRUN, "core", program, *arguments], ONE_THREAD)],
        )
        for runtime, program in programs.items()
    ]


core_pass = [
    Case(
        f"{way}, {runtime}",
        lending(Program(f"bench/interop/core-pass-{runtime}"), way),
        [Side("bare futex", [Program("bench/sharing/handover-bare"), "futex"])],
    )
    for way in ("passes", "returns")
    for runtime in RUNTIMES
]
balanced = [*steps("even 1 ms", 200, 10, 10, 100), *steps("all-reduces", 300000, 0, 0, 0)]

SLAB: Command = [sys.executable, "-B", "-m", "interop.slab"]
PASSIVE = {"OMP_WAIT_POLICY": "passive", "OMPI_MCA_mpi_yield_when_idle": "1"}
gromacs = Case(
    "slab",
    Side("claims run --lend", [*SLAB, 2, "no", *LEND], NEEDS_LIBRARY),
    [
        Side("1 core a rank", [*SLAB, 1, "no", *MPIRUN, "core"]),
        Side("2 passive threads a rank", [*SLAB, 2, "no", *MPIRUN, "none"], PASSIVE),
    ],
    [Side("its own balancing", [*SLAB, 1, "yes", *MPIRUN, "core"])],
)

ROWS = [
    Row("run-start", 0.4, "ms", [start]),
    Row("omp-alone", 0.96, "ms", [alone]),
    Row("omp-pair", 0.95, "ms", [pair]),
    Row("omp-gaps", 0.85, "ms", [gaps]),
    Row("mpi-imbalance", 1.35, "ms", [imbalance]),
    Row("lend-100ms", 1.45, "µs", steps("3 to 1", 4, 50, 150, 1000), rounds=3),
    Row("lend-10ms", 1.4, "µs", steps("3 to 1", 30, 25, 75, 200), rounds=3),
    Row("lend-1ms", 1.25, "µs", steps("3 to 1", 200, 10, 30, 50), rounds=5, long=True),
    Row("lend-balanced", 0.97, "µs", balanced, rounds=5, long=True),
    Row("lend-gromacs", 1.2, "ms", [gromacs], rounds=5, long=True, packages="real"),
    Row("core-pass", 0.6, "µs", core_pass, rounds=3),
]
