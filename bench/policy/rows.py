"""The cost of one decision for each claim, on a large machine against a smaller one."""

from harness import Case, Program, Row, Side

DECIDE = Program("bench/policy/policy-decide")
large = Side("4096-cores-1000-claims", [DECIDE, 64, 64, 1000])
small = Side("400-cores-100-claims", [DECIDE, 8, 50, 100])
tiny = Side("2-cores-2-claims", [DECIDE, 1, 2, 2])

mixed = Case("mixed", large, [small], beside=[tiny])

ROWS = [Row("policy-scale", target=0.5, unit="ns", cases=[mixed])]
