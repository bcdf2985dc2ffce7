"""A long queue: the manager's CPU time for each job, from its connection to its exit."""

from harness import Case, Command, Program, Row, Side


def queue(jobs: int, env: dict[str, str]) -> Side:
    command: Command = [Program("bench/queue/queue"), Program("apps/claimsd/claimsd"), jobs]
    return Side(f"{jobs:,} queued", command, env)


def case(name: str, **env: str) -> Case:
    return Case(name, queue(4000, env), [queue(400, env)])


CASES = [case("this-machine"), case("128-cores", CLAIMS_TOPOLOGY="numa:8 core:16 pu:2")]
ROWS = [Row("queue", 0.7, "µs", CASES, rounds=3)]
