"""usage: against_numpy.py NPY_COPY. NumPy's files load, and NumPy reads what is saved."""

import itertools
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

try:
    import numpy as np
except ImportError:
    print("skipped: NumPy is not installed")
    sys.exit(77)

TYPES = ["f8", "f4", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "c8", "c16", "V5"]
SHAPES = [(7,), (5, 3), (0, 4), (2, 3, 4), (3, 1, 2, 5)]


def samples() -> Iterator[np.ndarray]:
    random = np.random.default_rng(1)
    kinds = itertools.product(TYPES, "<>", "CF")
    for (name, byte_order, order), shape in zip(kinds, itertools.cycle(SHAPES)):
        dtype = np.dtype(byte_order + name)
        raw = random.bytes(int(np.prod(shape)) * dtype.itemsize)
        yield np.frombuffer(raw, dtype).reshape(shape, order=order)
    yield np.asfortranarray(random.random((70, 90, 50)).astype(">f8"))  # several batches
    yield np.array([True, False, True])
    yield np.array(2.5)


def main(program: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = {Path(folder, f"{i}.npy"): sample for i, sample in enumerate(samples())}
        for (path, sample), version in zip(files.items(), itertools.cycle([1, 2, 3])):
            with path.open("wb") as file:
                np.lib.format.write_array(file, sample, version=(version, 0))
        old = Path(shutil.copy(Path(__file__).with_name("saved-by-0.2.0.npy"), folder))
        files[old] = np.arange(60).reshape(3, 4, 5) / 4 - 3
        subprocess.run([program, *files], check=True)
        for path, sample in files.items():
            native = np.dtype("u1") if sample.dtype == bool else sample.dtype.newbyteorder("=")
            expected = np.atleast_1d(sample).astype(native)
            copy = np.load(f"{path}.out")
            assert (copy.dtype, copy.shape) == (expected.dtype, expected.shape), sample.dtype
            assert copy.tobytes() == expected.tobytes(), (sample.dtype, sample.shape)


if __name__ == "__main__":
    main(sys.argv[1])
