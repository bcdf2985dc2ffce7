"""Keeps other libraries' threads on the cores that this process has claimed.

A mask alone is not enough: a pool with more threads than cores is up to 30 times slower.
"""

import contextlib
import ctypes
import functools
import importlib.util
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import threadpoolctl

from . import _core

# "claimed CPUs/all CPUs", for a child that inherits the first as its mask and then invades.
_INHERITED = "CLAIMS_PYTHON_MASK"


def _threads_of(process: int | str) -> Iterator[int]:
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{process}/task").iterdir():
            with contextlib.suppress(OSError):
                if not (task / "comm").read_bytes().startswith(b"claims-"):
                    yield int(task.name)


def _reused_processes() -> list[int]:
    """joblib keeps its processes from one call to the next."""
    if "joblib" not in sys.modules:
        return []
    children = sys.modules["multiprocessing"].active_children()
    return [child.pid for child in children if child.name.startswith("LokyProcess")]


def _spell(cpus: frozenset[int]) -> str:
    return format(sum(1 << cpu for cpu in cpus), "x")


def widen_inherited_mask() -> None:
    """Else this process could claim only the cores that its parent holds."""
    claimed, _, whole = os.environ.pop(_INHERITED, "").partition("/")
    if claimed == _spell(frozenset(os.sched_getaffinity(0))):
        bits = int(whole, 16)
        os.sched_setaffinity(0, [cpu for cpu in range(bits.bit_length()) if bits >> cpu & 1])


@functools.cache
def _let_tbb_count(cpus: frozenset[int]) -> None:
    """oneTBB counts the main thread's CPUs once. If it finds one, it makes no worker for the task
    that Numba starts it with; a fork then loses that task, and the exit waits for it for ever.

    Asking for the count starts no thread, and works before Numba is imported.
    """
    if importlib.util.find_spec("numba") is None:
        return
    with contextlib.suppress(OSError, AttributeError):
        tbb = ctypes.CDLL("libtbb.so.12")
        max_concurrency = tbb._ZN3tbb6detail2r115max_concurrencyEPKNS0_2d115task_arena_baseE
        os.sched_setaffinity(os.getpid(), cpus)
        max_concurrency(None)


class Pools:
    """Lives from before the process's first claim until after its last retreat."""

    def __init__(self) -> None:
        self._whole = self._cpus = frozenset(os.sched_getaffinity(0))
        self._masks: dict[int, set[int]] = {}  # of the threads that had one of their own
        for thread in _threads_of("self"):
            with contextlib.suppress(OSError):
                self._masks[thread] = os.sched_getaffinity(thread)
        self._sizes: dict[str, int] = {}  # before any claim, by library
        self._is_narrowed = False

    def follow(self, cpus: frozenset[int], threads: int) -> None:
        if "CLAIMS_TOPOLOGY" not in os.environ:  # whose CPUs do not exist
            if len(cpus) == 1:
                _let_tbb_count(self._whole)
            self._confine(cpus)
            _core.confine_children(tuple(cpus))
            os.environ[_INHERITED] = f"{_spell(cpus)}/{_spell(self._whole)}"
        self._resize(threads)
        self._is_narrowed = True

    def restore(self) -> None:
        if os.environ.pop(_INHERITED, None) is not None:
            for thread in self._threads():
                with contextlib.suppress(OSError):
                    os.sched_setaffinity(thread, self._masks.get(thread, self._whole))
        self._resize(sys.maxsize)

    def confine_caller(self) -> None:
        if _INHERITED in os.environ:
            os.sched_setaffinity(0, self._cpus)

    def _threads(self) -> Iterator[int]:
        for process in (os.getpid(), *_reused_processes()):
            yield from _threads_of(process)

    def _confine(self, cpus: frozenset[int]) -> None:
        for thread in self._threads():
            with contextlib.suppress(OSError):
                mask = os.sched_getaffinity(thread)
                # One that is pinned inside the claim may be a worker that has no name yet.
                if thread in self._masks or mask == self._cpus or not mask <= cpus:
                    os.sched_setaffinity(thread, cpus)
        self._cpus = cpus

    def _most(self, library: str, size: int, variable: str) -> int:
        """A library that was loaded inside a claim took its size from the claim's mask."""
        if self._is_narrowed and not {variable, "OMP_NUM_THREADS"} & set(os.environ):
            size = len(self._whole)
        return self._sizes.setdefault(library, size)

    def _resize(self, threads: int) -> None:
        # All are read first: setting OpenBLAS can set OpenMP too.
        limits = []
        for pool in _loaded_pools():
            variable = f"{pool.internal_api.upper()}_NUM_THREADS"
            limits.append((pool, self._most(pool.filepath, pool.get_num_threads() or 1, variable)))
        numba = sys.modules.get("numba")
        if numba and hasattr(numba, "set_num_threads"):  # Another thread may be importing it.
            from . import _jit

            size = numba.config.NUMBA_NUM_THREADS
            if _jit.limit_pool_at_its_start(min(threads, size)):
                self._sizes["numba"] = size
            else:
                most = self._most("numba", numba.get_num_threads(), "NUMBA_NUM_THREADS")
                limits.append((numba, min(most, size)))
        for pool, most in limits:
            pool.set_num_threads(min(threads, most))


_found: tuple[int, list[Any]] = (0, [])


def _loaded_pools() -> list[Any]:
    """A search takes milliseconds, and only an import can bring a new pool."""
    global _found
    if _found[0] != len(sys.modules):
        pools = threadpoolctl.ThreadpoolController().lib_controllers
        _found = (len(sys.modules), pools)
    return _found[1]
