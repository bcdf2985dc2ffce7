"""What it costs to reach another rank, against plain MPI on the same transport.

at-*: a claim_at, whose closure goes there and back, against a ping-pong of as many bytes.
grow-*: a rank that left 1 ms or 1 s ago rejoins and runs an activity, against MPI_Comm_spawn, a
merge and a barrier. idle-percent is the share of a core that the rank used meanwhile, leaving and
rejoining included.
ranks-*: an empty team against a ping-pong, and a barrier and a sum of one double against MPI's.
hosts-claims also times `reinvade` and `idle`, which have no peer.
"""

from harness import Case, Program, Row, Side

MPIRUN = ["mpirun", "--allow-run-as-root", "--bind-to", "core", "--mca", "pml", "ob1"]
TRANSPORTS = {
    "shm": ["--mca", "btl", "self,vader"],
    "tcp": ["--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"],
}


def side(label: str, transport: str, *work: str | int, ranks: int = 2) -> Side:
    program = Program(f"bench/hosts/hosts-{label}")
    return Side(label, [*MPIRUN, *TRANSPORTS[transport], "-np", ranks, program, *work])


def case(name: str, transport: str, *work: str | int) -> Case:
    return Case(name, side("claims", transport, *work), [side("mpi", transport, *work)])


def at_row(transport: str, target: float) -> Row:
    cases = [case("8B", transport, "at", 8), case("1MiB", transport, "at", 1 << 20)]
    return Row(f"at-{transport}", target, "us", cases)


def grow_row(name: str, pause_us: int, target: float) -> Row:
    # Shared memory does not reach a spawned rank.
    ours, spawn = side("claims", "tcp", "grow", pause_us), side("mpi", "tcp", "grow", ranks=1)
    return Row(name, target, "ms", [Case("one-rank", ours, [spawn])], rounds=3)


def team_row(work: str) -> Row:
    return Row(f"ranks-{work}", 0.4, "us", [case(name, name, work) for name in TRANSPORTS])


ROWS = [
    at_row("tcp", 0.8),
    at_row("shm", 0.4),
    grow_row("grow-warm", 1_000, 50),
    grow_row("grow-cold", 1_000_000, 3),
    *map(team_row, ("team", "barrier", "all-reduce")),
]
