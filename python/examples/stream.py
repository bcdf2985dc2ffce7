"""STREAM's triad at each of PLW's steps, on distributed arrays.

NUMBA_DISABLE_JIT=1 python stream.py 100000     the first two kernels as plain Python
python stream.py [LENGTH [REPEATS]]             compiled
python -m claims build stream.py && ./stream    with no interpreter
mpirun -np 2 --bind-to none ./stream            on two ranks
"""

import sys
import time
from typing import Any

import claims


@claims.kernel
def inferred(a: Any, b: Any, c: Any, s: float) -> None:
    for i in range(len(a)):
        a[i] = b[i] + s * c[i]


@claims.kernel(types=["float64[:]", "float64[:]", "float64[:]", "float64"])
def stated(a: Any, b: Any, c: Any, s: float) -> None:
    for i in range(len(a)):
        a[i] = b[i] + s * c[i]


@claims.kernel(c="for (int64_t i = 0; i < a_shape[0]; i++) a[i] = b[i] + s * c[i];")
def in_c(a: Any, b: Any, c: Any, s: float) -> None:
    """The body is the one above."""


def measure(name: str, triad: Any, a: Any, b: Any, c: Any, repeats: int) -> None:
    a.fill(0.0)
    triad(a, b, c, 3.0)
    start = time.perf_counter()
    for _ in range(repeats):
        triad(a, b, c, 3.0)
    rate = 24e-9 * len(a) * repeats / (time.perf_counter() - start)
    print(f"{name}: {rate:.2f} GB/s, mean {a.sum() / len(a)}")


def main(length: int = 1 << 24, repeats: int = 10) -> None:
    with claims.invade("cores(1,all)") as claim:
        print(f"{claim.places} place(s)")
        a, b, c = claim.zeros(length), claim.zeros(length), claim.zeros(length)
        b.fill(1.0)
        c.fill(2.0)
        measure("inferred", inferred, a, b, c, repeats)
        measure("stated", stated, a, b, c, repeats)
        measure("in C", in_c, a, b, c, repeats)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
