"""What selecting and learning lose against knowing the answer in advance."""

from harness import Case, Command, Program, Row, Side


def against_knowing(name: str, program: str, argument: int) -> Case:
    command: Command = [Program(f"bench/tuning/tuning-{program}"), argument]
    return Case(name, Side("claims", [*command, 0]), [Side("known in advance", [*command, 1])])


CALL = Program("bench/tuning/tuning-call")
call = Case("empty", Side("claims", [CALL, 1]), [Side("function pointer", [CALL, 0])])
select = [against_knowing("swapping", "select", 0), against_knowing("unannounced", "select", 1)]
learn = [against_knowing("slower", "learn", 1), against_knowing("doubles", "learn", 2)]

ROWS = [
    Row("select", target=0.95, unit="s", cases=select, rounds=3, cores=1, paced=True),
    Row("select-call", target=0.33, unit="ns", cases=[call], cores=1),
    Row("learn", target=0.95, unit="s", cases=learn, rounds=3, paced=True),
]
