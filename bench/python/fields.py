"""usage: fields.py claims|numpy mean|storage

The files are in the page cache, and have one subgrid, which is all that numpy.fromfile can read.
"""

import os
import struct
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from timing import report

from claims import pfb

SHAPE = 32, 1024, 1024  # 256 MiB
HEADER = struct.Struct(">3d3i3di9i")
BOUNDS = {"press": (-5, 5), "satur": (0.1, 1), "porosity": (0.2, 0.5), "storage": (1e-5, 1e-4)}


def write_field(path: Path | str, values: Any) -> None:
    extents = values.shape[::-1]
    with open(path, "wb") as file:
        file.write(HEADER.pack(0, 0, 0, *extents, 1, 1, 1, 1, 0, 0, 0, *extents, 0, 0, 0))
        values.astype(">f8").tofile(file)
        file.flush()
        os.fsync(file.fileno())


def read_field(path: Path | str, shape: tuple[int, ...] = SHAPE) -> Any:
    return np.fromfile(path, ">f8", offset=HEADER.size).reshape(shape)


def path_of(name: str) -> Path:
    path = Path(os.environ["BENCH_SCRATCH"], f"python-{name}.pfb")
    if not path.exists():
        write_field(path, np.random.default_rng(list(name.encode())).uniform(*BOUNDS[name], SHAPE))
    return path


def storage_in_numpy(pressure: Any, saturation: Any, porosity: Any, storage: Any) -> Any:
    """Layer by layer and in place, which spares it large temporaries."""
    total = 0.0
    for z in range(SHAPE[0]):
        volume = np.maximum(pressure[z], 0)
        volume *= storage[z]
        volume += porosity[z]
        volume *= saturation[z]
        total += volume.sum()
    return total


def main(side: str, work: str) -> None:
    paths = [path_of(name) for name in (["press"] if work == "mean" else BOUNDS)]
    run: Callable[[], Any] = {
        ("claims", "mean"): lambda: pfb.open(paths[0]).mean("z").to_numpy(),
        ("numpy", "mean"): lambda: read_field(paths[0]).mean(0),
        ("claims", "storage"): lambda: pfb.subsurface_storage(*map(pfb.open, paths)).sum(),
        ("numpy", "storage"): lambda: storage_in_numpy(*map(read_field, paths)),
    }[side, work]
    report(run, 1e3)
    print("answer", np.sum(run()))


if __name__ == "__main__":
    main(*sys.argv[1:])
