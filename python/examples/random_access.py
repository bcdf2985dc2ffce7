"""RandomAccess, in Python and with a body in C. Each table is updated by one core.

python random_access.py [BITS [TABLES]]
python -m claims build random_access.py && ./random_access
"""

import sys
import time
from typing import Any

import numpy as np

import claims


@claims.kernel
def in_python(tables: Any, updates: int) -> None:
    one, polynomial = np.uint64(1), np.uint64(7)
    for table in tables:
        random, mask = one, np.uint64(len(table) - 1)
        for _ in range(updates):
            random = (random << one) ^ (random >> np.uint64(63)) * polynomial
            table[random & mask] ^= random


@claims.kernel(
    types=["uint64[:, :]", "int64"],
    c="""
    for (int64_t row = 0; row < tables_shape[0]; row++) {
        uint64_t *table = tables + row * tables_stride[0], random = 1;
        for (int64_t i = 0; i < updates; i++) {
            random = (random << 1) ^ (random >> 63) * 7;
            table[random & (tables_shape[1] - 1)] ^= random;
        }
    }
    """,
)
def in_c(tables: Any, updates: int) -> None:
    """The body is the one above."""


def measure(name: str, update: Any, tables: Any) -> None:
    update(tables, 0)
    start = time.perf_counter()
    update(tables, 4 * tables.shape[1])
    rate = 4e-9 * tables.size / (time.perf_counter() - start)
    print(f"{name}: {rate:.4f} GUPS, {np.count_nonzero(tables)} entries are not 0")


def main(bits: int = 22, count: int = 2) -> None:
    tables = np.zeros((count, 1 << bits), np.uint64)
    with claims.invade("places(1)"):
        measure("in Python", in_python, tables)
        measure("in C", in_c, tables)  # The same updates again undo the first.


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
