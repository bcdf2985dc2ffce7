"""Claims, and which of them each thread works in."""

from __future__ import annotations

import array
import functools
import os
import re
import signal
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import numpy as np

from . import _array, _core
from ._calls import Handle, everywhere, pack_call, unpack
from ._errors import Invalid
from ._pools import Pools, widen_inherited_mask

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

_P = ParamSpec("_P")
_T = TypeVar("_T")

# Asks the main thread to leave its claim, in native/wait.c too. It is ignored by default.
_MAKE_ROOM = signal.SIGURG
_ASK_AGAIN_SECONDS = 0.001  # A signal that comes just before a wait does not end it.

_parse = functools.lru_cache(maxsize=256)(_core.constraint)

_lock = threading.RLock()
_open: list[Claim] = []  # those that this process has invaded, oldest first
_pools: Pools | None = None


@dataclass(frozen=True)
class Place:
    cores: int
    host: int  # the rank under mpirun; else 0
    numa_node: int
    cpus: tuple[int, ...]


class Claim(Handle):
    """Cores from `invade`, until `retreat` or the end of a `with`. It can go to other places."""

    def __init__(self, handle: int, want: str = "") -> None:
        self._handle = handle
        self._want = want
        self._thread = threading.get_ident() if want else None  # that invaded it
        self._description = ""  # when the pools last followed

    def _travel(self) -> tuple[Any, ...]:
        return Claim, (self._handle,)

    def __repr__(self) -> str:
        return f"<Claim: {_core.describe(self._handle) if self.places else 'retreated'}>"

    def __enter__(self) -> Claim:
        return self

    def __exit__(self, *exception: object) -> None:
        self.retreat()

    @property
    def cores(self) -> int:
        return _core.size(self._handle)[0]

    @property
    def places(self) -> int:
        """How many there are. They are named by their index, and 0 is the home."""
        return _core.size(self._handle)[1]

    @property
    def alternative(self) -> int:
        """Which side of `a || b` was granted."""
        return _core.size(self._handle)[2]

    def place(self, index: int) -> Place:
        cores, host, node, cpus = _core.place(self._handle, index)
        return Place(cores, host, node, tuple(array.array("I", cpus)))

    def reinvade(self, want: str | None = None, *, sticky: bool = False) -> None:
        """Give way to newcomers and take up free cores. With `want`, change the constraint.

        Places may leave unless it is `sticky`; arrays then move off them.
        """
        want = want or self._want
        if not want:
            raise Invalid("only the claim that invade returned knows its constraint; give one")
        _core.reinvade(self._handle, _parse(want)[0], sticky)
        if want != self._want or _core.describe(self._handle) != self._description:
            self._want = want
            _follow()

    def retreat(self) -> None:
        """Give the cores back, and destroy the arrays. A second call does nothing."""
        try:
            if self._thread == threading.get_ident():
                _core.own(0, False)
            elif self._thread == threading.main_thread().ident:
                make_room(waits=True, is_in_the_way=_core.is_entered)
            if self.places:
                _core.retreat(self._handle)
        finally:
            _follow()

    def at(
        self, place: int, function: Callable[_P, _T], /, *args: _P.args, **keywords: _P.kwargs
    ) -> _T:
        """Call the function at a place, on copies, and return or raise a copy of its outcome."""
        result: _T = unpack(_core.call(self._handle, place, pack_call(function, args, keywords)))
        return result

    def everywhere(
        self, function: Callable[_P, _T], /, *args: _P.args, **keywords: _P.kwargs
    ) -> list[_T]:
        """As `at`, at all places at once."""
        return everywhere(self._handle, pack_call(function, args, keywords))

    def echo(self, place: int, buffer: object) -> None:
        """Send a writable, contiguous buffer to a place and back, with no Python there."""
        _core.echo(self._handle, place, buffer)

    def zeros(
        self,
        shape: int | Sequence[int],
        dtype: DTypeLike = np.float64,
        *,
        split: int | Sequence[int] = 0,
        halo: int | Sequence[int] = 0,
        periodic: bool | Sequence[bool] = False,
        follow: bool = False,
    ) -> _array.Array:
        """An array in blocks along the axes of `split`. With `follow`, reinvades rebalance it."""
        return _array.create(self._handle, shape, dtype, split, halo, periodic, follow)

    def array(self, values: ArrayLike, dtype: DTypeLike | None = None, **how: Any) -> _array.Array:
        """A distributed copy, with the options of `zeros`."""
        source = np.asarray(values, dtype)
        result = self.zeros(source.shape, source.dtype.newbyteorder("="), **how)
        result[...] = source
        return result

    def load(
        self,
        path: str | os.PathLike[str],
        *,
        split: int | Sequence[int] = 0,
        halo: int | Sequence[int] = 0,
        periodic: bool | Sequence[bool] = False,
        follow: bool = False,
    ) -> _array.Array:
        """An array from a .npy file, with the options of `zeros`."""
        return _array.load(self._handle, path, split, halo, periodic, follow)

    def _share_of_pools(self) -> tuple[set[int], int]:
        """The CPUs on the home's host, and how many threads may count on a core there."""
        self._description = _core.describe(self._handle)
        places = [self.place(index) for index in range(self.places)]
        near = [place for place in places if place.host == places[0].host]
        threads = sum(place.cores for place in near)
        granted = _parse(self._want)[1].split(" || ")[self.alternative]
        if least := re.match(r"cores\((\d+).* && (elastic|background)", granted):
            threads = min(threads, int(least[1]))
        return {cpu for place in near for cpu in place.cpus}, threads


def invade(want: str = "cores(1,all)") -> Claim:
    """Reserve cores for a constraint. Kernels and thread pools then work on them."""
    global _pools
    constraint = _parse(want)[0]
    with _lock:
        if _pools is None:
            widen_inherited_mask()
    # In a wait it could not make room for a thread that is about to free the cores.
    _leave()
    try:
        claim = Claim(_core.invade(constraint), want)
    except BaseException:
        _follow()
        raise
    try:
        with _lock:
            _pools = _pools or Pools()
            _open.append(claim)
        _follow()
    except BaseException:
        claim.retreat()
        raise
    return claim


def current() -> Claim | None:
    """The claim that the caller works in."""
    handle = _core.here()[0]
    known = [claim for claim in _open if claim._handle == handle]
    return known[0] if known else Claim(handle) if handle else None


def here() -> int:
    """The index of the caller's place."""
    return _core.here()[1]


def open_claims() -> list[Claim]:
    return list(_open)


def _own_claim() -> int:
    own = [c._handle for c in _open if c._thread == threading.get_ident() and c.places]
    return own[-1] if own else 0


def _follow() -> None:
    """After any change: enter the thread's newest claim, and fit the pools to all of them."""
    global _pools
    _core.own(_own_claim(), threading.current_thread() is threading.main_thread() and _can_leave())
    with _lock:
        _open[:] = [claim for claim in _open if claim.places]
        if _pools is None:
            return
        if not _open:
            _pools.restore()
            _pools = None
            return
        shares = [claim._share_of_pools() for claim in _open]
        if cpus := frozenset(cpu for share, _ in shares for cpu in share):
            _pools.follow(cpus, max(1, sum(threads for _, threads in shares)))


def _leave(*signal_and_frame: object) -> None:
    _core.own(_own_claim(), False)
    if _pools is not None:
        _pools.confine_caller()


def _can_leave() -> bool:
    if signal.getsignal(_MAKE_ROOM) == signal.SIG_DFL:
        signal.signal(_MAKE_ROOM, _leave)
    return signal.getsignal(_MAKE_ROOM) is _leave


def make_room(waits: bool, is_in_the_way: Callable[[], bool] = _core.keeps_core) -> None:
    """From another thread: have the main thread give up its core.

    Python runs a signal's handler also while it waits for a lock, a thread or a file.
    """
    main = threading.main_thread()
    while is_in_the_way() and main.ident is not None:
        signal.pthread_kill(main.ident, _MAKE_ROOM)
        if not waits:
            return
        time.sleep(_ASK_AGAIN_SECONDS)


def sigint_raises() -> bool:
    return signal.getsignal(signal.SIGINT) is signal.default_int_handler


def _forget_parent() -> None:
    """The child keeps the mask and the pools' sizes: it works on its parent's cores."""
    global _lock, _pools
    _lock, _pools = threading.RLock(), None
    _open.clear()


os.register_at_fork(after_in_child=_forget_parent)
