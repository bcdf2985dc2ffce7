"""Programs that were not written for Claims: OpenMP under `claims run`, and MPI ranks."""

from harness import Case, Command, Program, Row, Side

TIMED, CORUN = Program("bench/interop/timed"), Program("bench/sharing/corun")
INTEGRATE = Program("apps/integrate/claims-integrate")
REGIONS = Program("bench/interop/regions")
RUN: Command = [Program("apps/claims/claims"), "run", "--"]
MPIRUN: Command = ["mpirun", "--allow-run-as-root", "-np", 2, "--mca", "pml", "ob1", "--bind-to"]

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
            {"OMP_NUM_THREADS": "1"},
        )
    ],
)

ROWS = [
    Row("run-start", 0.4, "ms", [start]),
    Row("omp-alone", 0.96, "ms", [alone]),
    Row("omp-pair", 0.95, "ms", [pair]),
    Row("omp-gaps", 0.85, "ms", [gaps]),
    Row("mpi-imbalance", 1.35, "ms", [imbalance]),
]
