"""Interleaves the sides of a case, and reduces their runs to medians and a ratio."""

import math
import random
import time
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from . import process
from .model import Case, Figures, Row, Side

CLOSE_ROUNDS = 30
# After this many rounds, the sides that cannot affect the ratio stop running.
SCREENING_ROUNDS = 3
OUT_OF_REACH = 1.5
ANSWER_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Plan:
    """How much to run. The defaults give a full measurement."""

    build: Path
    scratch: Path
    rounds: int | None = None
    seconds: float = math.inf


@dataclass(frozen=True)
class Result:
    case: Case
    medians: dict[Side, Figures]
    peer: Side
    rounds: int
    control: float | None

    @property
    def ratio(self) -> float:
        return self.gain_over(self.peer)

    def gain_over(self, side: Side) -> float:
        return self.medians[side]["cost"] / self.medians[self.case.ours]["cost"]

    def multiple(self, figure: str) -> float:
        """Ours over the peer's."""
        return self.medians[self.case.ours][figure] / self.medians[self.peer][figure]


class Runs:
    """Every run of every side of one case."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.by_side: dict[Side, list[Figures]] = {}
        self.answer: float | None = None

    def add_round(self, sides: list[Side]) -> None:
        # A fixed order would always leave the same side in another's wake.
        for side in random.sample(sides, len(sides)):
            figures = process.run(side, self.plan.build, self.plan.scratch)
            if "answer" in figures:
                self.check_answer(side, figures.pop("answer"))
            self.by_side.setdefault(side, []).append(figures)

    def check_answer(self, side: Side, answer: float) -> None:
        if self.answer is None:
            self.answer = answer
        if not math.isclose(answer, self.answer, rel_tol=ANSWER_TOLERANCE):
            raise process.BenchError(f"{side.label} answered {answer}, another run {self.answer}")

    def medians(self, side: Side) -> Figures:
        runs = self.by_side[side]
        names = dict.fromkeys(name for run in runs for name in run)
        return {name: median(run[name] for run in runs if name in run) for name in names}

    def cost(self, side: Side) -> float:
        return self.medians(side)["cost"]


def measure(row: Row, case: Case, plan: Plan) -> Result:
    deadline = time.monotonic() + plan.seconds / len(row.cases)
    noisy = row.is_close and not row.paced and not row.long
    wanted = plan.rounds or max(row.rounds, CLOSE_ROUNDS if noisy else 1)
    twins = {peer: replace(peer) for peer in case.peers if row.is_close and wanted > 1}
    runs = Runs(plan)
    peers, beside = list(case.peers), list(case.beside)
    rounds = 0
    while rounds < wanted and (rounds == 0 or time.monotonic() < deadline):
        runs.add_round([case.ours, *peers, *(twins[p] for p in peers if p in twins), *beside])
        rounds += 1
        if rounds == SCREENING_ROUNDS:
            least = min(map(runs.cost, peers))
            peers, beside = [p for p in peers if runs.cost(p) <= OUT_OF_REACH * least], []
    best = min(peers, key=runs.cost)
    control = runs.cost(best) / runs.cost(twins[best]) if twins else None
    return Result(case, {side: runs.medians(side) for side in case.sides()}, best, rounds, control)
