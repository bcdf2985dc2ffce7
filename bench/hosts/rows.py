"""What it costs to reach another rank, against plain MPI on the same transport.

at-*: a claim_at, whose closure goes there and back, against a ping-pong of as many bytes.
grow-*: a rank that left 1 ms or 1 s ago rejoins and runs an activity, against MPI_Comm_spawn, a
merge and a barrier. idle-percent is the share of a core that the rank used meanwhile, leaving and
rejoining included.
ranks-*: an empty team against a ping-pong, and a barrier and a sum of one double against MPI's.
reinvade-ranks: the mean unchanged reinvade over a second on 8 ranks, against getppid.
checkpoint: 1 GiB from 2 ranks until it is on disk, and back from the page cache into new memory on
3, against collective MPI-IO by either of Open MPI's components, which keeps no checksum.
recover: from a rank's death under --restart to the first step after it, with 256 MiB of state,
against starting the same job by hand. It runs on hosts made of namespaces, which takes root.
hosts-claims also times `idle`, which has no peer.
"""

from pathlib import Path

from harness import Case, Program, Row, Side

MPIRUN = ["mpirun", "--allow-run-as-root", "--bind-to", "core", "--mca", "pml", "ob1"]
HERE = Path(__file__).parent
NEW_PATH = str(HERE / "with-new-path")
CHECKPOINT = Program("bench/hosts/checkpoint-claims")
# Ours gets huge pages, so the peer's malloc does too.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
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
    return Row(f"ranks-{work}", 0.6, "us", [case(name, name, work) for name in TRANSPORTS])


def crowded(ranks: int) -> list[str]:
    options = "--allow-run-as-root --oversubscribe --mca pml ob1 --bind-to none -np"
    return ["mpirun", *options.split(), str(ranks)]


def tiles(count: int) -> dict[str, str]:
    return {"CLAIMS_TOPOLOGY": f"pack:{count} numa:1 core:1 pu:1"}


def checkpoint_case(work: str, ranks: int) -> Case:
    start = [NEW_PATH, *crowded(ranks)]
    ours = Side("claims", [*start, CHECKPOINT, work, 1024], tiles(ranks))
    peer = Program("bench/hosts/checkpoint-mpi")
    peers = [
        Side(f"MPI-IO, {io}", [*start, "--mca", "io", io, peer, work, 1024], HUGE_PAGES)
        for io in ("ompio", "romio321")
    ]
    return Case(work, ours, peers)


def recovery(way: str) -> Side:
    hosts = str(HERE / "../../tests/hosts/three-hosts")
    script = str(HERE / "recover.py")
    return Side(way, [NEW_PATH, hosts, script, way, Program("apps/claims/claims"), CHECKPOINT])


reinvade = Case(
    "8-ranks",
    Side("claims", [*crowded(8), Program("bench/hosts/hosts-claims"), "reinvade"], tiles(8)),
    [Side("getppid", [Program("bench/runtime/reinvade-bare"), "getppid"])],
)
checkpoints = [checkpoint_case("save", 2), checkpoint_case("restore", 3)]
recover = Case("256MiB", recovery("restart"), [recovery("by-hand")])

ROWS = [
    Row("reinvade-ranks", 2, "ns", [reinvade], rounds=5),
    Row("checkpoint", 1, "ms", checkpoints, rounds=5, long=True),
    Row("recover", 0.5, "ms", [recover], rounds=5),
    at_row("tcp", 0.8),
    at_row("shm", 0.6),
    grow_row("grow-warm", 1_000, 50),
    grow_row("grow-cold", 1_000_000, 3),
    *map(team_row, ("team", "barrier", "all-reduce")),
]
