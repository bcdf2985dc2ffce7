"""Irregular work on two ranks, over shared memory and over TCP, against MPI.

cg-*, particles, lu: the programs of examples/irregular, without their set-up. Ours has exact sums
and asks for its cores anew in each round; the peers do neither.
cg-neighbour: the whole of both programs, while a one-core program comes four times for 250 ms.
random-access: 1024 updates from each rank to 2^22 words. They add, where HPCC's are exclusive or.
halo: writing one face and exchanging it, with no other work.
dot: in one process, on two cores. BLAS rounds as it goes, and its dasum stands for a sum.
"""

import sys
from pathlib import Path

from harness import Case, Program, Row, Side

MPIRUN = ["mpirun", "--allow-run-as-root", "--bind-to", "core", "--mca", "pml", "ob1", "-np", "2"]
TRANSPORTS = {
    "shm": ["--mca", "btl", "self,vader"],
    "tcp": ["--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"],
}
Words = list[Program | str | int]


def bench(name: str) -> Program:
    return Program(f"bench/irregular/irregular-{name}")


def example(name: str) -> Program:
    return Program(f"examples/irregular/{name}")


def cases(name: str, ours: Words, *peers: Words) -> list[Case]:
    def side(label: str, transport: str, words: Words) -> Side:
        return Side(label, [*MPIRUN, *TRANSPORTS[transport], *words], {"OMP_NUM_THREADS": "1"})

    return [
        Case(
            f"{name}-{transport}",
            side("claims", transport, ours),
            [side("mpi" + "'" * i, transport, peer) for i, peer in enumerate(peers)],
        )
        for transport in TRANSPORTS
    ]


def twins(name: str, twin: str, size: int, steps: int) -> list[Case]:
    return cases(str(size), [example(name), size, steps], [bench(twin), size, steps])


def kernel(work: str, size: int, repeats: int) -> list[Case]:
    ours, peer = bench("kernels-claims"), bench("kernels-mpi")
    return cases(str(size), [ours, work, size, repeats], [peer, work, size, repeats])


def lu(size: int) -> list[Case]:
    peers: list[Words] = [[bench("lu-scalapack"), size, block] for block in (32, 64)]
    return cases(str(size), [example("lu"), size], *peers)


def dot(work: str, size: int) -> Case:
    words = [work, str(size), str(200_000_000 // size)]
    threads = {"OMP_NUM_THREADS": "2", "OMP_PROC_BIND": "true", "OMP_WAIT_POLICY": "active"}
    peer = Side("openblas", [bench("dot-blas"), *words], threads)
    return Case(f"{work}-{size}", Side("claims", [bench("kernels-claims"), *words]), [peer])


def beside_visitor(case: Case) -> Case:
    def wrapped(side: Side, kind: str) -> Side:
        script = str(Path(__file__).with_name("beside.py"))
        return Side(side.label, [sys.executable, script, bench("visitor"), kind, *side.command])

    return Case(case.name, wrapped(case.ours, "claims"), [wrapped(case.peers[0], "plain")])


HALOS = [("halo-2", 256, 5000), ("halo-2", 2048, 3000), ("halo-3", 32, 3000), ("halo-3", 192, 300)]
ROWS = [
    Row("cg-sparse", 0.97, "s", twins("sparse_cg", "cg-mpi", 48, 150), long=True),
    Row("cg-small", 0.8, "s", twins("sparse_cg", "cg-mpi", 16, 200), long=True),
    Row("cg-neighbour", 1.5, "s", [*map(beside_visitor, twins("sparse_cg", "cg-mpi", 48, 700))], 3),
    Row("particles", 0.97, "s", twins("particles", "particles-mpi", 128, 10), long=True),
    Row("random-access", 1, "us", kernel("random-access", 1 << 22, 3000), long=True),
    Row("transpose", 1, "us", kernel("transpose", 2048, 5), long=True),
    Row("halo", 0.9, "us", [case for halo in HALOS for case in kernel(*halo)], long=True),
    Row("all-reduce-large", 0.9, "us", kernel("all-reduce", 1 << 17, 150), long=True),
    Row("lu", 1.1, "s", lu(1024) + lu(2048), long=True),
    Row("dot", 0.65, "us", [dot(work, 10**e) for work in ("sum", "dot") for e in (5, 7)]),
]
