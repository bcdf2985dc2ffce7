"""Round trips between the first place and the last.

mpirun -np 2 --bind-to none python -m claims ping_pong.py [LARGEST [REPEATS]]
python -m claims build ping_pong.py && mpirun -np 2 --bind-to none ./ping_pong
"""

import sys
import time

import numpy as np

import claims


def main(largest: int = 1 << 20, repeats: int = 1000) -> None:
    buffer = np.zeros(largest, np.uint8)
    with claims.invade("places(2) || places(1)") as claim:
        print(f"{claim.places} place(s)")
        size = 8
        while size <= largest:
            message = buffer[:size]
            claim.echo(-1, message)
            start = time.perf_counter()
            for _ in range(repeats):
                claim.echo(-1, message)
            seconds = (time.perf_counter() - start) / repeats
            print(f"{size:8d} B {1e6 * seconds:9.2f} µs {2e-6 * size / seconds:9.1f} MB/s")
            size *= 4


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
