"""Kernels as plain Python. A piece is all that a place has, so that NumPy gets long arrays."""

from typing import Any

import numpy as np

from . import _core
from ._array import Array
from ._calls import everywhere, pack_call
from ._definition import Definition
from ._errors import Invalid
from ._signature import FIRST, HALO, PLAIN, WHOLE, Signature


def run(definition: Definition, signature: Signature, args: tuple[Any, ...]) -> None:
    arrays = [arg for arg in args if isinstance(arg, Array)]
    if not arrays:
        _call(definition, signature, args, 0)
        return
    claims = {_core.claim_of(array._ref) for array in arrays}
    if len(claims) > 1 or len({array.shape for array in arrays}) > 1:
        raise Invalid("the arrays of a kernel differ in their claim or their shape")
    everywhere(min(claims), pack_call(_check_parts, (arrays,), {}))
    everywhere(min(claims), pack_call(_run_part, (definition, signature, args), {}))


def _check_parts(arrays: list[Array]) -> None:
    parts = [(array.first(), array.local()) for array in arrays]
    if len({(first, part.shape) if part.size else None for first, part in parts}) > 1:
        raise Invalid("the arrays of a kernel differ in their distribution")


def _run_part(definition: Definition, signature: Signature, args: tuple[Any, ...]) -> None:
    lead = next(arg for arg in args if isinstance(arg, Array))
    if lead.local().size > 0:
        first = lead.first()
        _call(definition, signature, args, first if lead.ndim > 1 else first[0])


def _call(definition: Definition, signature: Signature, args: tuple[Any, ...], first: Any) -> None:
    passed = iter(args)
    values = []
    for name, parameter in zip(definition.names, signature, strict=True):
        value = first if parameter.role == FIRST else next(passed)
        if parameter.is_distributed:
            value = value.local(halo=parameter.role == HALO)
        elif parameter.role in (PLAIN, WHOLE):
            value = np.asarray(value if isinstance(value, np.ndarray) else memoryview(value)).view()
            if parameter.role == PLAIN and len(value) == 0:
                return
        elif name in definition.stated:
            value = np.asarray(value).astype(definition.stated[name].dtype)[()]
        if parameter.is_read_only:
            value.flags.writeable = False
        values.append(value)
    definition.function(*values)
