"""usage, on two ranks: round_trips.py claims|mpi4py BYTES|call

A call sends a function of an importable module and its arguments, and gets the result.
"""

import operator
import sys
from functools import partial
from typing import Any

from timing import report

import claims


def on_claims(work: str) -> None:
    with claims.invade("places(2) && cores(2)") as claim:
        if work == "call":
            report(lambda: claim.at(1, operator.add, 1, 2))
        else:
            buffer = bytearray(int(work))
            report(lambda: claim.echo(1, buffer))


def call_on_mpi(world: Any) -> None:
    if world.rank == 0:
        report(lambda: (world.send((operator.add, (1, 2)), 1), world.recv(None, 1)))
        world.send(None, 1)
    else:
        while request := world.recv(None, 0):
            world.send(request[0](*request[1]), 0)


def echo_on_mpi(world: Any, buffer: bytearray) -> None:
    send, receive = (
        partial(world.Send, buffer, 1 - world.rank),
        partial(world.Recv, buffer, 1 - world.rank),
    )
    if world.rank == 0:
        report(lambda: (send(), receive()))
        buffer[0] = 1
        send()
    else:
        receive()
        while buffer[0] == 0:
            send()
            receive()


def main(side: str, work: str) -> None:
    if side == "claims":
        on_claims(work)
        return
    from mpi4py import MPI

    if work == "call":
        call_on_mpi(MPI.COMM_WORLD)
    else:
        echo_on_mpi(MPI.COMM_WORLD, bytearray(int(work)))


if __name__ == "__main__":
    main(*sys.argv[1:])
