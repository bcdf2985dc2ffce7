"""What a kernel's arguments are, as far as its compiled code depends on it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

# As enum argument_role in native/launch.h.
SCALAR, FIRST, PLAIN, WHOLE, DISTRIBUTED, HALO = "s", "f", "p", "w", "d", "h"

_STATED = re.compile(r"\s*(\w+)\s*(?:\[\s*(:(?:\s*,\s*:){0,3})\s*\])?\s*")


@dataclass(frozen=True)
class Parameter:
    role: str
    dtype: np.dtype[Any]
    ndim: int = 0  # for FIRST, that of the arrays
    is_read_only: bool = False

    @property
    def is_array(self) -> bool:
        return self.role not in (SCALAR, FIRST)

    @property
    def is_distributed(self) -> bool:
        return self.role in (DISTRIBUTED, HALO)

    def __str__(self) -> str:
        return self.dtype.name + (f"[{', '.join(':' * self.ndim)}]" if self.is_array else "")


Signature = tuple[Parameter, ...]


def complete(parameters: list[Parameter]) -> Signature:
    """`first` has an index for each dimension that may be cut."""
    ndim = next((p.ndim for p in parameters if p.is_distributed), 1)
    return tuple(replace(p, ndim=ndim) if p.role == FIRST else p for p in parameters)


def decode(packed: bytes) -> Signature:
    """From struct parameter in native/kernel.c."""
    fields = zip(*(packed[i::5] for i in range(5)), strict=True)
    return complete(
        [
            Parameter(chr(role), np.dtype(f"{chr(kind)}{size}"), ndim, bool(is_read_only))
            for role, kind, size, ndim, is_read_only in fields
        ]
    )


def parse(text: str) -> Parameter:
    """Such as "float64" or "int32[:, :]"."""
    match = _STATED.fullmatch(text) if isinstance(text, str) else None
    try:
        dtype = np.dtype(match[1] if match else "no type")
    except TypeError:
        dtype = np.dtype(object)
    if match is None or dtype.kind not in "biufc":
        raise TypeError(f'{text!r} is no type such as "float64" or "int32[:, :]"')
    ndim = (match[2] or "").count(":")
    return Parameter(PLAIN if ndim else SCALAR, dtype, ndim)


def fits(given: Parameter, stated: Parameter) -> bool:
    """An array must be as stated. A number is converted, but never to a narrower kind."""
    if given.is_array or stated.is_array:
        return (given.dtype, given.ndim) == (stated.dtype, stated.ndim)
    rank = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
    return rank[given.dtype.kind] <= rank[stated.dtype.kind]
