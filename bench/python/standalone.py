"""STREAM's triad (0) or RandomAccess (1), to be built. standalone.c does the same."""

import time
from typing import Any

import numpy as np

import claims

LENGTH, TABLE, SAMPLES = 1 << 24, 1 << 22, 9


@claims.kernel
def triad(a: Any, b: Any, c: Any, s: float) -> None:
    for i in range(len(a)):
        a[i] = b[i] + s * c[i]


@claims.kernel
def update(tables: Any) -> None:
    one, polynomial, mask = np.uint64(1), np.uint64(7), np.uint64(TABLE - 1)
    for table in tables:
        random = one
        for _ in range(TABLE):
            random = (random << one) ^ (random >> np.uint64(63)) * polynomial
            table[random & mask] ^= random


def stream(claim: claims.Claim) -> None:
    a, b, c = claim.zeros(LENGTH), claim.zeros(LENGTH), claim.zeros(LENGTH)
    b.fill(1.0)
    c.fill(2.0)
    for _ in range(SAMPLES):
        start = time.perf_counter()
        triad(a, b, c, 3.0)
        print("cost", 1e3 * (time.perf_counter() - start))
    print("answer", a.sum())


def random_access() -> None:
    tables = np.zeros((2, TABLE), np.uint64)
    for _ in range(SAMPLES):
        start = time.perf_counter()
        update(tables)
        print("cost", 1e3 * (time.perf_counter() - start))
    print("answer", np.count_nonzero(tables))


def main(work: int = 0) -> None:
    with claims.invade("cores(2) && places(1)") as claim:
        if work == 0:
            stream(claim)
        else:
            random_access()
