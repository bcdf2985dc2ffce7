"""Two programs on two cores: how fast a core passes between them, and how little goes unused."""

from collections.abc import Sequence

from harness import Case, Program, Row, Side

Command = Sequence[Program | str | int]


def program(name: str) -> Program:
    return Program(f"bench/sharing/{name}")


def corun(label: str, mode: str, first: Command, second: Command, **env: str) -> Side:
    return Side(label, [program("corun"), mode, *first, "+", *second], env)


def kernel_row(name: str, first: Command, second: Command) -> Row:
    def side(label: str, mode: str, runtime: str, **env: str) -> Side:
        kernels = program(f"kernels-{runtime}")
        return corun(label, mode, [kernels, *first], [kernels, *second], **env)

    beside = [
        side("OpenMP, default", "together", "openmp"),
        side("OpenMP, passive", "together", "openmp", OMP_WAIT_POLICY="passive"),
        side("OpenMP, static halves", "halves", "openmp"),
    ]
    ideal = side("total work over cores", "ideal", "serial")
    return Row(name, 0.95, "ms", [Case("pair", side("claims", "together", "claims"), [ideal], beside)])


HEAT = [Program("apps/heat/claims-heat"), "--size", 511, "--steps", 20]
INTEGRATE = [Program("apps/integrate/claims-integrate"), "x*sin(x^2)^2", 0, 2000]

handover = Case(
    "shrink",
    Side("claims", [program("handover-claims")]),
    [Side("bare relay", [program("handover-bare"), "relay"])],
    [Side("bare futex", [program("handover-bare"), "futex"])],
)
demo = Case(
    "pair",
    corun("claims", "together", HEAT, INTEGRATE),
    [corun("total work over cores", "ideal", HEAT, INTEGRATE)],
    [
        corun("no shared manager", "together", HEAT, INTEGRATE, CLAIMS_MANAGER="private"),
        corun("static halves", "halves", HEAT, INTEGRATE),
    ],
)

ROWS = [
    Row("handover", 0.8, "µs", [handover]),
    kernel_row("corun-balanced", ["stencil", 2500], ["stencil", 7500]),
    kernel_row("corun-gaps", ["foreground", 40], ["background", 40]),
    Row("corun-demo", 0.93, "ms", [demo]),
]
