"""Lazy fields from ParFlow's binary grids.

Operations only record what to do. Asking for values then reads each file once, in blocks that fit
the cache, on the cores of the caller's claim, or else on those that are free.
"""

from __future__ import annotations

import errno
import functools
import glob
import numbers
import operator
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from . import _core
from ._array import encode_path
from ._errors import Error, Invalid

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

__all__ = [
    "NO_DATA",
    "Field",
    "Summary",
    "compute",
    "evapotranspiration",
    "layers",
    "open",
    "subsurface_storage",
    "surface_storage",
    "water_table_depth",
]

NO_DATA = -float(np.finfo(np.float32).max)

# In the order of the enums in claims-pfb.h.
_AXES = ("x", "y", "z", "t")
_OPERATORS = "add subtract multiply divide lesser greater at_least mask mask_to_zero fill".split()
_REDUCTIONS = "sum mean min max last".split()
_SUMMARY = np.dtype("f8, f8, f8, f8, u8, u8")

_Path = str | os.PathLike[str]


@dataclass(frozen=True)
class Summary:
    """Of the cells that have a value. With none, the sum is 0 and the others are NaN."""

    min: float
    max: float
    sum: float
    mean: float
    count: int
    missing: int


class _Pipeline:
    def __init__(self) -> None:
        if not hasattr(_core, "pfb_create"):
            raise Error("this package was built without claims-pfb, which comes with the demos")
        self.handle = _core.pfb_create()
        self._ids: dict[Field, int] = {}

    def record(self, field: Field) -> int:
        """A field that is used several times is recorded once."""
        if field not in self._ids:
            operands = (self.record(x) if isinstance(x, Field) else x for x in field._operands)
            self._ids[field] = getattr(_core, field._call)(self.handle, *operands)
        return self._ids[field]

    def add_output(self, name: str, field: Field, into: object) -> None:
        _core.pfb_output(self.handle, name, self.record(field), into)

    def run(self) -> None:
        _core.pfb_run(self.handle)


def _binary(name: str, is_reflected: bool = False) -> Callable[[Field, Field | float], Field]:
    def apply(self: Field, other: Field | float) -> Field:
        if not isinstance(other, Field | numbers.Real):
            return NotImplemented
        return _combine(other, name, self) if is_reflected else _combine(self, name, other)

    return apply


class Field:
    """A grid whose values are not computed yet. Its axes are among t, z, y and x, in that order."""

    __array_ufunc__ = None  # so that a NumPy number on the left keeps the result lazy

    def __init__(self, dims: Iterable[str], call: str, *operands: object) -> None:
        self.dims = tuple(sorted(set(dims), key=_AXES.index, reverse=True))
        self._call, self._operands = call, operands

    @functools.cached_property
    def _grid(self) -> tuple[tuple[int, ...], tuple[float, ...], tuple[float, ...], list[int]]:
        pipeline = _Pipeline()
        return _core.pfb_grid(pipeline.handle, pipeline.record(self))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._grid[0][_AXES.index(dim)] for dim in self.dims)

    @property
    def origin(self) -> tuple[float, ...]:
        """The lower corner, as x, y and z."""
        return self._grid[1]

    @property
    def spacing(self) -> tuple[float, ...]:
        return self._grid[2]

    @property
    def steps(self) -> list[int]:
        """The numbers in the names of a series' files."""
        return list(self._grid[3])

    def __repr__(self) -> str:
        extents = (f"{dim}: {n}" for dim, n in zip(self.dims, self.shape, strict=True))
        return f"<pfb.Field ({', '.join(extents)})>"

    def __bool__(self) -> bool:
        raise TypeError("a field is neither true nor false; use min() or max()")

    __add__, __radd__ = _binary("add"), _binary("add", True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", True)

    def __neg__(self) -> Field:
        return _combine(self, "multiply", -1)

    def __abs__(self) -> Field:
        return self.maximum(0 - self)

    def __ge__(self, other: Field | float) -> Field:
        """1 where it holds, and 0 elsewhere."""
        return _combine(self, "at_least", other)

    def __le__(self, other: Field | float) -> Field:
        return _combine(other, "at_least", self)

    def __gt__(self, other: Field | float) -> Field:
        return _only_first(self >= other, self <= other)

    def __lt__(self, other: Field | float) -> Field:
        return _only_first(self <= other, self >= other)

    def __eq__(self, other: Field | float) -> Field:  # type: ignore[override]
        return (self >= other) * (self <= other)

    def __ne__(self, other: Field | float) -> Field:  # type: ignore[override]
        return 1 - (self == other)

    __hash__ = object.__hash__

    def minimum(self, other: Field | float) -> Field:
        return _combine(self, "lesser", other)

    def maximum(self, other: Field | float) -> Field:
        return _combine(self, "greater", other)

    def where(self, mask: Field) -> Field:
        """Missing wherever the mask is not above 0."""
        return _combine(self, "mask", mask)

    def fill(self, other: Field | float) -> Field:
        """The other's values in place of missing ones."""
        return _combine(self, "fill", other)

    def isel(self, **keys: int | slice) -> Field:
        """Index axes by name. An integer drops its axis. Only the chosen cells are read."""
        result = self
        for dim, key in keys.items():
            axis = self._axis(dim)
            chosen = range(self._grid[0][axis])[key]
            if isinstance(chosen, int):
                dims = [other for other in result.dims if other != dim]
                result = Field(dims, "pfb_slice", result, axis, chosen, chosen + 1)
            elif chosen.step == 1:
                result = Field(result.dims, "pfb_slice", result, axis, chosen.start, chosen.stop)
            else:
                raise IndexError("a slice of a field has no step")
        return result

    def __getitem__(self, key: Any) -> Field:
        keys = list(key) if isinstance(key, tuple) else [key]
        if Ellipsis in keys:
            gap = keys.index(Ellipsis)
            keys[gap : gap + 1] = [slice(None)] * (len(self.dims) - len(keys) + 1)
        if len(keys) > len(self.dims):
            raise IndexError(f"{len(keys)} indices are too many for the axes {self.dims}")
        pairs = zip(self.dims, keys, strict=False)
        return self.isel(**{dim: k for dim, k in pairs if k != slice(None)})

    def _axis(self, dim: str) -> int:
        if dim not in self.dims:
            raise Invalid(f"the field has the axes {self.dims}, and no {dim!r}")
        return _AXES.index(dim)

    def _reduce(self, name: str, dims: Sequence[str]) -> Field:
        if {"y", "z"} <= set(dims):  # The library takes these one after the other.
            if name == "mean":
                return self._reduce("sum", dims) / (self >= self)._reduce("sum", dims)
            return self._reduce(name, ["z"])._reduce(name, [dim for dim in dims if dim != "z"])
        axes = functools.reduce(operator.or_, (1 << self._axis(dim) for dim in dims))
        left = set(self.dims) - set(dims)
        return Field(left, "pfb_reduce", self, _REDUCTIONS.index(name), axes)

    def _reduce_or_summarize(self, name: str, dims: Sequence[str]) -> Any:
        if not dims or set(dims) == set(self.dims):
            return getattr(self.summary(), name)
        return self._reduce(name, dims)

    def sum(self, *dims: str) -> Any:
        """A field without these axes. Over all axes, as with none named, a number at once.

        Missing cells are skipped, here and in the other reductions. With none left, a cell of the
        result is missing.
        """
        return self._reduce_or_summarize("sum", dims)

    def mean(self, *dims: str) -> Any:
        return self._reduce_or_summarize("mean", dims)

    def min(self, *dims: str) -> Any:
        return self._reduce_or_summarize("min", dims)

    def max(self, *dims: str) -> Any:
        return self._reduce_or_summarize("max", dims)

    def last(self, dim: str) -> Field:
        """The cell with the highest index that has a value: along z, the surface."""
        return self._reduce("last", [dim])

    def _run(self, output: str, into: object) -> None:
        pipeline = _Pipeline()
        pipeline.add_output(output, self, into)
        pipeline.run()

    def summary(self) -> Summary:
        record = np.zeros(1, _SUMMARY)
        self._run("summary", record)
        return Summary(*record[0].item())

    def summaries(self) -> list[Summary]:
        """One for each step."""
        records = np.zeros(len(self.steps), _SUMMARY)
        self._run("summaries", records)
        return [Summary(*record.item()) for record in records]

    def save(self, path: _Path) -> None:
        """Write a .pfb, a .npy or a .csv."""
        self._run("file", encode_path(path))

    def to_numpy(self) -> NDArray[np.float64]:
        """Missing cells become NaN."""
        return compute(self)[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.to_numpy(), dtype)

    def __float__(self) -> float:
        return float(self.to_numpy().item())

    def to_xarray(self) -> Any:
        """A DataArray whose coordinates are the cells' centres and the steps' numbers."""
        import xarray

        shape, origin, spacing, steps = self._grid
        coordinates = {
            dim: origin[axis] + (np.arange(shape[axis]) + 0.5) * spacing[axis]
            for axis, dim in enumerate(_AXES[:3])
        } | {"t": np.array(steps)}
        kept = {dim: coordinates[dim] for dim in self.dims}
        return xarray.DataArray(self.to_numpy(), coords=kept, dims=self.dims)


def compute(*fields: Field) -> list[NDArray[np.float64]]:
    """The values of several fields, in one pass over their files."""
    pipeline = _Pipeline()
    results = []
    for field in fields:
        shape = _core.pfb_grid(pipeline.handle, pipeline.record(field))[0]
        results.append(np.empty([shape[_AXES.index(dim)] for dim in field.dims]))
        pipeline.add_output("cells", field, results[-1])
    pipeline.run()
    return results


def _doubles(values: float | Sequence[float]) -> bytes:
    return np.asarray(values, np.float64).tobytes()


def _as_field(value: Field | float) -> Field:
    return value if isinstance(value, Field) else Field((), "pfb_layers", _doubles(float(value)))


def _combine(a: Field | float, name: str, b: Field | float) -> Field:
    left, right = _as_field(a), _as_field(b)
    return Field(left.dims + right.dims, "pfb_combine", left, _OPERATORS.index(name), right)


def _only_first(first: Field, second: Field) -> Field:
    return _combine(first, "multiply", _combine(1, "subtract", second))


def open(paths: _Path | Iterable[_Path], *, missing: float | Sequence[float] = NO_DATA) -> Field:
    """One file as (z, y, x). A pattern or a list is a series, with t first, in numeric order."""
    names: list[_Path]
    if not isinstance(paths, str | os.PathLike):
        names, dims = list(paths), "tzyx"
    elif os.path.lexists(paths) or not glob.has_magic(os.fspath(paths)):
        names, dims = [paths], "zyx"
    else:
        names, dims = list(glob.glob(os.fspath(paths))), "tzyx"
        if not names:
            raise FileNotFoundError(errno.ENOENT, "no file matches", os.fspath(paths))
    joined = b"".join(encode_path(os.path.join(os.getcwd(), name)) for name in names)
    field = Field(dims, "pfb_read", joined, len(names), _doubles(missing))
    _ = field.shape  # A bad file is reported here.
    return field


def layers(values: Sequence[float]) -> Field:
    """One value for each layer, from the bottom up."""
    return Field("z", "pfb_layers", _doubles(values))


def _hydrology(
    name: str,
    dx: float | None,
    dy: float | None,
    dz: float | Sequence[float] | None,
    **inputs: Field | float | None,
) -> Field:
    order = "pressure saturation porosity specific_storage evaptrans mask dz_mult".split()
    fields = {key: _as_field(value) for key, value in inputs.items() if value is not None}
    dims = {dim for field in fields.values() for dim in field.dims}
    if name not in ("subsurface", "evapotranspiration"):
        dims.discard("z")
    sizes = dx or 0.0, dy or 0.0, _doubles(() if dz is None else dz)
    return Field(dims, "pfb_hydrology", name, *(fields.get(key, 0) for key in order), *sizes)


def subsurface_storage(
    pressure: Field,
    saturation: Field,
    porosity: Field | float,
    specific_storage: Field | float,
    *,
    mask: Field | None = None,
    dx: float | None = None,
    dy: float | None = None,
    dz: float | Sequence[float] | None = None,
    dz_mult: Field | None = None,
) -> Field:
    """The volume in each cell. Sizes that are left out come from the headers."""
    return _hydrology(
        "subsurface",
        dx,
        dy,
        dz,
        pressure=pressure,
        saturation=saturation,
        porosity=porosity,
        specific_storage=specific_storage,
        mask=mask,
        dz_mult=dz_mult,
    )


def surface_storage(
    pressure: Field, *, mask: Field | None = None, dx: float | None = None, dy: float | None = None
) -> Field:
    """The volume that is ponded on each column."""
    return _hydrology("surface", dx, dy, None, pressure=pressure, mask=mask)


def evapotranspiration(
    evaptrans: Field,
    *,
    mask: Field | None = None,
    dx: float | None = None,
    dy: float | None = None,
    dz: float | Sequence[float] | None = None,
    dz_mult: Field | None = None,
) -> Field:
    """The volume per time in each cell."""
    name = "evapotranspiration"
    return _hydrology(name, dx, dy, dz, evaptrans=evaptrans, mask=mask, dz_mult=dz_mult)


def water_table_depth(
    pressure: Field | None,
    saturation: Field,
    *,
    mask: Field | None = None,
    dz: float | Sequence[float] | None = None,
    dz_mult: Field | None = None,
    start: Literal["bottom", "top"] = "bottom",
) -> Field:
    """As ParFlow's Python tools find it, or from the "top" as its C tools do, with no pressure."""
    if start not in ("bottom", "top"):
        raise Invalid(f'start is "bottom" or "top", not {start!r}')
    return _hydrology(
        start, None, None, dz, pressure=pressure, saturation=saturation, mask=mask, dz_mult=dz_mult
    )
