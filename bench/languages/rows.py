"""The same work on Claims from C++ and Fortran, against C. All are compiled with -O3.

`trace` is the solver of claims-heat while it writes a trace, against the same without.
"""

import tempfile

from harness import Case, Program, Row, Side


def row(language: str, *cases: str) -> Row:
    def side(name: str, case: str) -> Side:
        return Side(name, [Program(f"bench/languages/in-{name}"), case])

    return Row(language, 0.95, "ms", [Case(c, side(language, c), [side("c", c)]) for c in cases])


SOLVER: list[Program | int] = [Program("bench/heat/heat-claims"), 2047, 1]
TRACING = {"CLAIMS_TRACE": f"{tempfile.gettempdir()}/claims-bench-trace.json"}
traced = Case("poisson", Side("tracing", SOLVER, TRACING), [Side("without", SOLVER)])

ROWS = [
    row("cxx", "fib", "loop", "stencil"),
    row("fortran", "loop", "stencil"),
    Row("trace", 0.95, "ms", [traced]),
]
