"""The C extension. Claims are ids, arrays are bytes, and places are indices in their claim.

Whatever may wait does so without the GIL. Buffers are not checked for their size.
"""

from collections.abc import Callable, Mapping
from typing import TypeAlias, TypeVar

_T = TypeVar("_T")
_Sizes: TypeAlias = tuple[int, ...]
# The reference, the claim_type, the number of dimensions, the shape and the halo.
ArrayRecord: TypeAlias = tuple[bytes, int, int, _Sizes, _Sizes]

def constraint(text: str, /) -> tuple[object, str]:
    """The constraint, and its normal form."""

def invade(constraint: object, /) -> int: ...
def reinvade(claim: int, constraint: object, sticky: bool, /) -> None: ...
def retreat(claim: int, /) -> None: ...
def own(claim: int, enters: bool, /) -> None:
    """Make it the claim of this thread's kernels. The main thread may also enter it."""

def is_entered() -> bool: ...
def keeps_core() -> bool: ...
def share_core() -> None: ...
def here() -> tuple[int, int]:
    """The calling thread's claim or 0, and its place."""

def size(claim: int, /) -> tuple[int, int, int]:
    """Cores, places and the alternative."""

def place(claim: int, index: int, /) -> tuple[int, int, int, bytes]:
    """Cores, host, NUMA node, and CPUs as unsigned ints."""

def describe(claim: int, /) -> str: ...
def confine_children(cpus: tuple[int, ...], /) -> None:
    """Set the mask for the child of a fork in a claim."""

def job_main(app: Callable[[], int], /) -> int: ...
def library() -> tuple[str, str]:
    """The version and path of libclaims."""

def create(
    claim: int,
    path: bytes,
    type: int,
    dims: int,
    shape: _Sizes,
    split: _Sizes,
    halo: _Sizes,
    periodic: _Sizes,
    follow: bool,
    /,
) -> ArrayRecord:
    """With type 0, load the file."""

def box(array: bytes, first: _Sizes, shape: _Sizes, /) -> ArrayRecord: ...
def element(array: bytes, key: object, /) -> bytes | None:
    """The box of one element, if the key is an index in range for each axis."""

def claim_of(array: bytes, /) -> int: ...
def operate(name: str, array: bytes, buffer: object = ..., other: bytes = ..., /) -> None: ...
def hold(array: bytes, place: int, /) -> tuple[object, int, _Sizes, _Sizes, _Sizes]:
    """What keeps the part valid; its address, first indices, counts and strides."""

def call(claim: int, place: int, request: bytes, /) -> bytes: ...
def call_all(claim: int, request: bytes, /) -> list[bytes]: ...
def echo(claim: int, place: int, buffer: object, /) -> None: ...
def launch(
    keys: Mapping[bytes, int | _T], roles: bytes, arguments: tuple[object, ...], /
) -> bytes | _T | None:
    """Run the variant for the arguments' signature, and return any failure that it packed.

    What `keys` has in place of a key is returned, and nothing is run.
    """

def pfb_create() -> object: ...
def pfb_read(pipeline: object, paths: bytes, count: int, missing: bytes, /) -> int: ...
def pfb_layers(pipeline: object, values: bytes, /) -> int: ...
def pfb_combine(pipeline: object, a: int, operator: int, b: int, /) -> int: ...
def pfb_slice(pipeline: object, field: int, axis: int, begin: int, end: int, /) -> int: ...
def pfb_reduce(pipeline: object, field: int, reduction: int, axes: int, /) -> int: ...
def pfb_hydrology(pipeline: object, name: str, /, *model: object) -> int: ...
def pfb_grid(
    pipeline: object, field: int, /
) -> tuple[_Sizes, tuple[float, ...], tuple[float, ...], list[int]]: ...
def pfb_output(pipeline: object, name: str, field: int, into: object, /) -> None:
    """The buffer must live until the run has ended."""

def pfb_run(pipeline: object, /) -> None: ...
