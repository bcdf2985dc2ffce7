"""Writes a row's results for people, or as one line of JSON."""

import json

from .measure import Result
from .model import Row


def worst(results: list[Result]) -> float:
    return min(result.ratio for result in results)


def as_json(row: Row, results: list[Result]) -> str:
    cases = [
        {
            "name": result.case.name,
            "ratio": result.ratio,
            "peer": result.peer.label,
            "rounds": result.rounds,
            "control": result.control,
            "sides": {side.label: figures for side, figures in result.medians.items()},
        }
        for result in results
    ]
    head = {"name": row.name, "ratio": worst(results), "target": row.target, "unit": row.unit}
    return json.dumps({**head, "cases": cases}, ensure_ascii=False)


def as_text(row: Row, results: list[Result]) -> str:
    ratio = worst(results)
    verdict = "met" if ratio >= row.target else "MISSED"
    lines = [f"{row.name}: ratio {ratio:.3g}, target {row.target:g} {verdict}"]
    for result in results:
        control = "" if result.control is None else f", control {result.control:.3f}"
        lines.append(
            f"  {result.case.name}: {result.ratio:.3f} against {result.peer.label}"
            f" in {result.rounds} rounds{control}"
        )
        for side, figures in result.medians.items():
            extras = "".join(f"  {k} {v:.4g}" for k, v in figures.items() if k != "cost")
            lines.append(f"    {side.label:<28}{figures['cost']:>10.4g} {row.unit}{extras}")
    return "\n".join(lines)
