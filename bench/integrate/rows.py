"""claims-integrate on two cores against GSL's qag with each of its rules."""

from harness import Case, Program, Row, Side

OURS = Program("bench/integrate/integrate-claims")
GSL = Program("bench/integrate/integrate-gsl")


def case(name: str, expression: str, low: float, high: float, rules: list[int]) -> Case:
    peers = [Side(f"GSL qag, {n} points", [GSL, expression, low, high, n]) for n in rules]
    return Case(name, Side("claims", [OURS, expression, low, high]), peers)


# A rule that is left out gives up, misses peaks, or is over four times slower than the best.
CASES = [
    case("chirp", "x*sin(x^2)^2", 0, 300, [31, 41, 51, 61]),
    case("waves", "exp(-x)*cos(1e5*x)^2", 0, 0.8, [31, 41, 51, 61]),
    case("peaks", "1/(1e-4+sin(x)^2)", 0, 2000, [31, 41, 51, 61]),
    case("pulses", "exp(-300*sin(x)^2)*sqrt(x)", 1, 3000, [31, 41, 51, 61]),
    case("spikes", "1/(1e-7+sin(x^2)^2)", 1, 40, [15, 61]),
]
ROWS = [Row("integrate", 1.8, "ms", CASES, rounds=5)]
