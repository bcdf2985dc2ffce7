"""usage: calls.py [CONSTRAINT [ARRAYS [CALLS]]]

Times each call of the package, beside NumPy or plain Python doing the same work. ARRAYS and CALLS
are patterns, as for the shell. BENCH_CLOCK=cpu counts CPU time. Files go to the current folder.
"""

import contextlib
import fnmatch
import os
import pickle
import statistics
import sys
import tempfile
import time
import timeit
from typing import Any

import numpy as np
from fields import read_field, write_field

import claims
from claims import pfb

CLOCK = time.process_time if os.environ.get("BENCH_CLOCK") == "cpu" else time.perf_counter

ARRAYS: dict[str, tuple[tuple[int, ...], str, dict[str, Any]]] = {
    "tiny": ((7,), "f8", {}),
    "small": ((1000,), "i4", {}),
    "middle": ((300_007,), "f4", {}),
    "large": ((3_000_017,), "f8", {}),
    "bytes": ((3_000_017,), "u1", {}),
    "complex": ((300_007,), "c16", {}),
    "narrow": ((300_007, 3), "f8", {}),
    "grid": ((1409, 1423), "i2", {"halo": 1}),
    "cube": ((67, 65, 69), "f8", {"split": (0, 1, 2), "halo": 1}),
}

# A name, ours, the same work without Claims, and what the array must be. `x` and `y` are
# distributed, `a` and `b` are NumPy's, `other` has another type, and `index` names one element.
ARRAY_CALLS = [
    ("zeros", "claim.zeros(a.shape, a.dtype, **how)", "np.zeros(a.shape, a.dtype)", ""),
    ("array", "claim.array(a, **how)", "a.copy()", ""),
    ("asarray", "np.asarray(x)", "a.copy()", ""),
    ("assign", "y[...] = a", "b[...] = a", ""),
    ("assign-cast", "y[...] = other", "b[...] = other", ""),
    ("assign-row", "y[...] = a[0]", "b[...] = a[0]", "a.ndim > 1"),
    ("assign-array", "y[...] = x", "b[...] = a", ""),
    ("shift", "y[1:] = y[:-1]", "b[1:] = b[:-1]", ""),
    ("fill", "y.fill(3)", "b.fill(3)", ""),
    ("fill-column", "y[..., 1] = 3", "b[..., 1] = 3", "a.ndim > 1"),
    ("get-one", "x[index]", "a[index]", ""),
    ("set-one", "y[index] = 3", "b[index] = 3", ""),
    ("get-column", "x[..., 1]", "a[..., 1].copy()", "a.ndim > 1"),
    ("slice", "x[1:-1]", "a[1:-1]", ""),
    ("iterate", "list(x)", "list(a)", "len(a) < 2000"),
    ("contains", "101 in x", "101 in a", "a.ndim == 1 and len(a) < 2000"),
    ("local", "x.local()", "a.view()", ""),
    ("sum", "x.sum()", "a.sum()", ""),
    ("sum-axis", "x.sum(axis=0)", "a.sum(axis=0)", "a.ndim > 1"),
    ("max", "x.max()", "a.max()", "a.dtype.kind != 'c'"),
    ("dot", "x.dot(x)", "np.vdot(a, a)", "a.dtype.kind == 'f'"),
    ("exchange", "x.exchange()", "", "'halo' in how"),
    ("kernel", "copy(y, x)", "np.copyto(b, a)", "a.ndim == 1"),
    ("kernel-numpy", "copy(b, a)", "np.copyto(b, a)", "a.ndim == 1"),
    ("at-values", "claim.at(far, len, a)", "pickle.loads(pickle.dumps(a, 5))", ""),
    ("at-handle", "claim.at(far, len, x)", "", "a.size < 10"),
    ("echo", "claim.echo(far, b)", "np.copyto(b, a)", ""),
    ("file-save", "x.save('x.npy')", "save_to_disk(a)", ""),
    ("file-load", "claim.load('a.npy', **how)", "np.load('a.npy')", ""),
]
OTHER_CALLS = [
    ("cores", "claim.cores"),
    ("place", "claim.place(far)"),
    ("current", "claims.current()"),
    ("reinvade", "claim.reinvade()"),
    ("at", "claim.at(far, abs, 1)"),
    ("at-lambda", "claim.at(far, lambda: 1)"),
    ("everywhere", "claim.everywhere(abs, 1)"),
]
# `f` is a field, and `read()` gives the same file to NumPy.
FIELDS = {"pfb-small": (3, 7, 11), "pfb-flat": (1, 547, 549), "pfb-deep": (3001, 7, 13)}
FIELDS["pfb-large"] = (31, 307, 311)
FIELD_CALLS = [
    ("to-numpy", "f.to_numpy()", "read().astype('f8')"),
    ("formula", "(2 * f + 1).to_numpy()", "2 * read() + 1"),
    ("where", "f.where(f > 0.5).sum()", "(v := read())[v > 0.5].sum()"),
    ("max", "f.max()", "read().max()"),
    ("mean-z", "f.mean('z').to_numpy()", "read().mean(0)"),
    ("mean-y", "f.mean('y').to_numpy()", "read().mean(1)"),
    ("mean-x", "f.mean('x').to_numpy()", "read().mean(2)"),
    ("column", "f[:, 3, 5].to_numpy()", "read()[:, 3, 5]"),
]


@claims.kernel
def copy(to: Any, source: Any) -> None:
    for i in range(len(to)):
        to[i] = source[i]


def save_to_disk(values: Any) -> None:
    with open("b.npy", "wb") as file:
        np.save(file, values)
        file.flush()
        os.fsync(file.fileno())


def nanoseconds(statement: str, names: dict[str, Any]) -> float:
    timer, count = timeit.Timer(statement, timer=CLOCK, globals=names), 1
    timer.timeit(1)
    while timer.timeit(count) < 0.0005:
        count *= 4
    return 1e9 * statistics.median(timer.repeat(3, count)) / count


def is_chosen(name: str, position: int) -> bool:
    return len(sys.argv) <= position or fnmatch.fnmatch(name, sys.argv[position])


def time_call(subject: str, names: dict[str, Any], name: str, ours: str, peer: str = "") -> None:
    if is_chosen(name, 3):
        cost = nanoseconds(ours, names)
        floor = nanoseconds(peer, names) if peer else 0
        beside = f" {floor:12.0f} {cost / floor:8.1f}" if floor else ""
        print(f"{name:14} {subject:10} {cost:12.0f}{beside}", flush=True)


def time_array(subject: str, names: dict[str, Any]) -> None:
    shape, dtype, how = ARRAYS[subject]
    a = np.random.default_rng(1).uniform(0, 100, shape).astype(dtype)
    np.save("a.npy", a)
    x, y = (names["claim"].array(a, **how) for _ in range(2))
    names = names | {"a": a, "b": a.copy(), "x": x, "y": y, "how": how}
    names |= {"other": a.real.astype("i1"), "index": (2,) * a.ndim}
    for name, ours, peer, condition in ARRAY_CALLS:
        if not condition or eval(condition, names):
            time_call(subject, names, name, ours, peer)


def time_field(subject: str, names: dict[str, Any]) -> None:
    shape = FIELDS[subject]
    write_field("f.pfb", np.random.default_rng(1).random(shape))
    names = names | {"f": pfb.open("f.pfb"), "read": lambda: read_field("f.pfb", shape)}
    for call in FIELD_CALLS:
        time_call(subject, names, *call)


def main(want: str = "cores(1,all)", *patterns: str) -> None:
    print(f"{'call':14} {'array':10} {'ns':>12} {'without':>12} {'times':>8}")
    with claims.invade(want) as claim:
        names = globals() | {"claim": claim, "far": claim.places - 1, "pickle": pickle}
        for call in OTHER_CALLS if is_chosen("none", 2) else []:
            time_call("none", names, *call)
        for subject in [*ARRAYS, *FIELDS]:
            if is_chosen(subject, 2):
                (time_array if subject in ARRAYS else time_field)(subject, names)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=".") as folder, contextlib.chdir(folder):
        main(*sys.argv[1:])
