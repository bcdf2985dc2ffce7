"""The same work on Claims from C++ and Fortran, against C. All are compiled with -O3."""

from harness import Case, Program, Row, Side


def row(language: str, *cases: str) -> Row:
    def side(name: str, case: str) -> Side:
        return Side(name, [Program(f"bench/languages/in-{name}"), case])

    return Row(language, 0.95, "ms", [Case(c, side(language, c), [side("c", c)]) for c in cases])


ROWS = [row("cxx", "fib", "loop", "stencil"), row("fortran", "loop", "stencil")]
