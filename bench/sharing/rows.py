"""Two programs on two cores: how fast a core passes between them, and how little goes unused."""

from collections.abc import Sequence

from harness import Case, Command, Program, Row, Side


def program(name: str) -> Program:
    return Program(f"bench/sharing/{name}")


def corun(label: str, mode: str, first: Command, second: Command, **env: Program | str) -> Side:
    return Side(label, [program("corun"), mode, *first, "+", *second], env)


def on_openmp(first: Command, second: Command, **env: Program | str) -> list[Side]:
    return [
        corun("OpenMP, default", "together", first, second, **env),
        corun("OpenMP, passive", "together", first, second, **env, OMP_WAIT_POLICY="passive"),
        corun("OpenMP, static halves", "halves", first, second, **env),
    ]


def pair(ours: Sequence[Command], serial: Sequence[Command], beside: list[Side]) -> list[Case]:
    ideal = corun("total work over cores", "ideal", *serial)
    return [Case("pair", corun("claims", "together", *ours), [ideal], beside)]


def kernel_pair(*arguments: Command) -> list[Case]:
    def commands(runtime: str) -> list[Command]:
        return [[program(f"kernels-{runtime}"), *words] for words in arguments]

    return pair(commands("claims"), commands("serial"), on_openmp(*commands("openmp")))


DEMO: list[Command] = [
    [Program("apps/heat/claims-heat"), "--size", 511, "--steps", 20],
    [Program("apps/integrate/claims-integrate"), "x*sin(x^2)^2", 0, 1620],
]

handover = Case(
    "shrink",
    Side("claims", [program("handover-claims"), "confirm"]),
    [Side("bare relay", [program("handover-bare"), "relay"])],
    [
        Side("claims, with the request", [program("handover-claims"), "reinvade"]),
        Side("bare futex", [program("handover-bare"), "futex"]),
    ],
)
demo = pair(DEMO, DEMO, on_openmp(*DEMO, LD_PRELOAD=program("libon-openmp.so")))

ROWS = [
    Row("handover", 1.5, "µs", [handover]),
    Row("corun-balanced", 0.95, "ms", kernel_pair(["stencil", 2500], ["stencil", 7500])),
    Row("corun-gaps", 0.98, "ms", kernel_pair(["foreground", 40], ["background", 40])),
    Row("corun-demo", 0.93, "ms", demo),
]
