"""Writes a row's results for people, or as one line of JSON."""

import json

from .measure import Result
from .model import Row


def worst(results: list[Result]) -> float:
    return min(result.ratio for result in results)


def worst_multiples(row: Row, results: list[Result]) -> dict[str, float]:
    return {name: max(result.multiple(name) for result in results) for name in row.limits}


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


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
    limits = {
        name: {"multiple": multiple, "limit": row.limits[name]}
        for name, multiple in worst_multiples(row, results).items()
    }
    return json.dumps({**head, "limits": limits, "cases": cases}, ensure_ascii=False)


def as_text(row: Row, results: list[Result]) -> str:
    ratio = worst(results)
    lines = [f"{row.name}: ratio {ratio:.3g}, target {row.target:g} {verdict(ratio >= row.target)}"]
    for name, multiple in worst_multiples(row, results).items():
        limit = row.limits[name]
        met = verdict(multiple <= limit)
        lines[0] += f"; {name} {multiple:.3g} times the peer's, limit {limit:g} {met}"
    for result in results:
        control = "" if result.control is None else f", control {result.control:.3f}"
        lines.append(
            f"  {result.case.name}: {result.ratio:.3f} against {result.peer.label}"
            f" in {result.rounds} rounds{control}"
        )
        for side, figures in result.medians.items():
            extras = "".join(f"  {k} {v:.4g}" for k, v in figures.items() if k != "cost")
            if side in result.case.beside:
                extras += f"  gain {result.gain_over(side):.3g}"
            lines.append(f"    {side.label:<28}{figures['cost']:>10.4g} {row.unit}{extras}")
    return "\n".join(lines)
