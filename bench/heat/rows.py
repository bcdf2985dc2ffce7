"""The multigrid solver of claims-heat, against hypre and against itself on a fixed claim."""

from harness import Case, Command, Program, Row, Side

SIZE = 2047
MPIRUN = "mpirun --allow-run-as-root -np 2 --bind-to core --mca pml ob1".split()
# Ours gets huge pages, so hypre's malloc does too.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def ours(label: str, resize: bool) -> Side:
    return Side(label, [Program("bench/heat/heat-claims"), SIZE, int(resize)])


def pfmg(pre: int, post: int) -> Side:
    """Constant coefficients, red-black Gauss-Seidel and no skipped relaxation are its fastest.

    Jacobi, stored coefficients, cycles with no sweep on one side and PFMG inside conjugate
    gradients are all slower. The best numbers of sweeps are close, so each runs.
    """
    command: Command = [*MPIRUN, Program("bench/heat/heat-hypre"), SIZE, 1, 3, pre, post, 0]
    return Side(f"hypre PFMG V({pre},{post})", command, HUGE_PAGES)


solve = Case("poisson", ours("claims", True), [pfmg(1, 1), pfmg(1, 2), pfmg(2, 2)])
resize = Case("poisson", ours("resizing", True), [ours("fixed", False)])
on_ranks = Side("claims on 2 ranks", [*MPIRUN, *solve.ours.command])
ranks = Case("poisson", on_ranks, solve.peers)

ROWS = [
    Row("heat-solve", 4, "ms", [solve]),
    Row("heat-resize", 0.97, "ms", [resize]),
    Row("heat-ranks", 3.5, "ms", [ranks]),
]
