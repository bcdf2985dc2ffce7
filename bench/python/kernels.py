"""usage: kernels.py claims|prange|dask|serial triad|stencil SIZE [pair]

The time of one step. With `pair`, that until two such programs have made 30 steps each, from when
both have compiled and allocated.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from timing import report

import claims

PAIR_STEPS = 30

Step = Callable[[], object]
each: Any = range


def triad(a: Any, b: Any, c: Any, s: float) -> None:
    for i in each(len(a)):
        a[i] = b[i] + s * c[i]


def stencil(v: Any, u: Any) -> None:
    for i in each(u.shape[0] - 2):
        for j in range(u.shape[1] - 2):
            v[i + 1, j + 1] = 0.25 * (u[i, j + 1] + u[i + 2, j + 1] + u[i + 1, j] + u[i + 1, j + 2])


def stencil_of_pieces(v: Any, u: Any) -> None:
    """Only `u` has a border here."""
    for i in range(v.shape[0]):
        for j in range(v.shape[1]):
            v[i, j] = 0.25 * (u[i, j + 1] + u[i + 2, j + 1] + u[i + 1, j] + u[i + 1, j + 2])


def numpy_arguments(work: str, size: int) -> list[Any]:
    if work == "triad":
        return [np.full(size, 0.0), np.full(size, 1.0), np.full(size, 2.0), 3.0]
    u = np.zeros((size + 2, size + 2))
    u[1:-1, 1:-1] = 1
    return [np.full(u.shape, 0.0), u]


def on_prange(work: str, size: int) -> tuple[Step, Any]:
    global each
    each = numba.prange
    arguments = numpy_arguments(work, size)
    numba.config.CACHE_DIR = os.environ["BENCH_SCRATCH"]
    compiled = numba.njit(globals()[work], parallel=True, cache=True)
    return partial(compiled, *arguments), arguments[0]


def on_one_core(work: str, size: int) -> tuple[Step, Any]:
    arguments = numpy_arguments(work, size)
    return partial(numba.njit(globals()[work]), *arguments), arguments[0]


def on_claims(claim: claims.Claim, work: str, size: int) -> tuple[Step, Any]:
    if work == "triad":
        kernel, arguments = claims.kernel(triad), numpy_arguments(work, size)
    else:
        kernel = claims.kernel(halo="u")(stencil_of_pieces)
        arguments = [claim.zeros((size, size), halo=1) for _ in "vu"]
        arguments[1].fill(1)
    return partial(kernel, *arguments), arguments[0]


def on_dask(work: str, size: int) -> tuple[Step, Any]:
    """The graph is built once, and stores into memory that exists."""
    import dask.array

    result, *inputs = numpy_arguments(work, size)
    if work == "triad":
        b, c = (dask.array.from_array(x, 1 << 19, name=False).persist() for x in inputs[:2])
        graph = (b + 3.0 * c).store(result, lock=False, compute=False)
    else:
        u = inputs[0]
        shifted = u[:-2, 1:-1], u[2:, 1:-1], u[1:-1, :-2], u[1:-1, 2:]
        n, s, w, e = (dask.array.from_array(x, (128, -1), name=False).persist() for x in shifted)
        graph = (0.25 * (n + s + w + e)).store(result[1:-1, 1:-1], lock=False, compute=False)
    return graph.compute, result


OTHERS = {"prange": on_prange, "dask": on_dask, "serial": on_one_core}


def as_one_of_two(side: str, work: str, size: int) -> None:
    claim = claims.invade("cores(1) && places(1)") if side == "claims" else None
    step, result = on_claims(claim, work, size) if claim else OTHERS[side](work, size)
    step()
    print("ready", flush=True)
    input()
    for _ in range(PAIR_STEPS):
        if claim:
            claim.reinvade("cores(1,all) && places(1)")
        step()
    end = time.monotonic()
    answer = result.sum()
    if claim:
        claim.retreat()
    print(end, answer, flush=True)
    input()  # The end of an interpreter is work too, which must not slow the other.


def pair(arguments: list[str]) -> None:
    command = [sys.executable, __file__, *arguments, "one"]
    pipe = subprocess.PIPE
    children: list[Any] = [
        subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) for _ in "ab"
    ]
    for child in children:
        child.stdout.readline()
    start = time.monotonic()
    for child in children:
        child.stdin.write(b"\n")
    ends, answers = zip(*(map(float, c.stdout.readline().split()) for c in children), strict=True)
    for child in children:
        child.communicate(b"\n")
    print(f"cost {1e3 * (max(ends) - start)}\nanswer {sum(answers)}")


def main(side: str, work: str, size: str, role: str = "alone") -> None:
    if role == "pair":
        pair([side, work, size])
    elif role == "one":
        as_one_of_two(side, work, int(size))
    else:
        make = OTHERS.get(side) or partial(on_claims, claims.invade("cores(2) && places(1)"))
        step, result = make(work, int(size))
        report(step)
        print("answer", result.sum())


if __name__ == "__main__":
    main(*sys.argv[1:])
