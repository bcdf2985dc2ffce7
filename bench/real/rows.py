"""Programs from Debian under `claims run`. A side fails if a result differs from a plain run's."""

import sys
from collections.abc import Mapping, Sequence

from harness import Case, Program, Row, Side

SCENE = [sys.executable, "-B", "-m", "real.scene"]
CLAIMS = Program("apps/claims/claims")
INTEGRATE = Program("apps/integrate/claims-integrate")

SPINNING = ["sklearn", "numpy", "gromacs", "hybrid"]
LONG = [*SPINNING, "magick", "make", "pool", "serial", "zstd"]
MIXED = [
    ("sklearn", "gromacs"),
    ("numpy", "serial"),
    ("gromacs", "make"),
    ("hybrid", "zstd"),
    ("magick", "pool"),
]


def side(label: str, way: str, names: Sequence[str], *options: Program | str) -> Side:
    where: list[Program | str] = ["--integrate", INTEGRATE] if "integrate" in names else []
    return Side(label, [*SCENE, way, *names, *options, *where])


def case(way: str, *names: str, peer: Side | None = None, beside: Sequence[Side] = ()) -> Case:
    """The peer is plain Linux unless another is given."""
    ours = side("claims run", way, names, "--claims", CLAIMS)
    plain = side("plain Linux", way, names)
    others = [*([plain] if peer else []), side("passive waiting", way, names, "--passive"), *beside]
    return Case("+".join(names), ours, [peer or plain], others)


def pair(*names: str, peer: Side | None = None, beside: Sequence[Side] = ()) -> Case:
    halves = side("taskset halves", "halves", names)
    return case("together", *names, peer=peer, beside=[halves, *beside])


def row(
    name: str, target: float, cases: Sequence[Case], limits: Mapping[str, float] | None = None
) -> Row:
    return Row(name, target, "ms", cases, long=True, limits=limits or {}, packages="real")


pairs = [pair(name, name) for name in LONG] + [pair(*names) for names in MIXED]
spin = [pair(n, n, peer=side("one after the other", "in-turn", [n, n])) for n in SPINNING]
BOTH = ["sklearn", "integrate"]
mixed = pair(
    *BOTH,
    peer=side("total work over cores", "ideal", BOTH),
    beside=[side("one after the other", "in-turn", BOTH)],
)

ROWS = [
    row("real-alone", 0.96, [case("together", name) for name in [*LONG, "thumbnail"]]),
    row("real-pairs", 0.95, pairs, {"first": 1.25, "second": 1.25}),
    row("real-spin", 0.92, spin),
    row("real-arrive", 0.85, [case("arrive", name, "thumbnail") for name in LONG]),
    row("real-mixed", 0.9, [mixed]),
]
