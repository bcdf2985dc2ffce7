"""Rows, their cases, and the sides that are compared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

# What one run of a side reported: "cost", and any other numbers by name.
Figures = dict[str, float]


@dataclass(frozen=True)
class Program:
    """A file that ninja builds, by its path in the build folder."""

    path: str


Command = Sequence[Program | str | int | float]


@dataclass(frozen=True, eq=False)
class Side:
    """A command that prints a line `cost NUMBER`, and any other `NAME NUMBER` lines."""

    label: str
    command: Command
    env: Mapping[str, Program | str] = field(default_factory=dict)

    def programs(self) -> set[Program]:
        words = [*self.command, *self.env.values()]
        return {word for word in words if isinstance(word, Program)}


@dataclass(frozen=True)
class Case:
    """One workload. The cheapest of `peers` makes the ratio; `beside` is only printed."""

    name: str
    ours: Side
    peers: Sequence[Side]
    beside: Sequence[Side] = ()

    def sides(self) -> list[Side]:
        return [self.ours, *self.peers, *self.beside]


@dataclass(frozen=True)
class Row:
    """One line of the results. Its ratio is that of its worst case."""

    name: str
    target: float
    unit: str
    cases: Sequence[Case]
    rounds: int = 7
    cores: int = 2
    paced: bool = False  # the work spins for set times, so `rounds` is enough even if it is close
    long: bool = False  # a run takes about a second, so `rounds` must do even if it is close
    # For figures besides the cost, the most that ours may be as a multiple of the peer's.
    limits: Mapping[str, float] = field(default_factory=dict)
    packages: str | None = None  # a group in scripts/setup.sh that other rows do not need

    @property
    def is_close(self) -> bool:
        """Whether the target is so near 1 that noise could pass for a result."""
        return 0.75 <= self.target <= 1.25

    def programs(self) -> set[Program]:
        return {p for case in self.cases for side in case.sides() for p in side.programs()}
