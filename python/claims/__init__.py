"""Claim cores, grow and shrink while running, and share machines. See docs/python.md."""

from . import _core, pfb
from ._array import Array
from ._claim import Claim, Place, current, here, invade
from ._errors import Busy, CompileError, Error, Invalid, NoSuchPlace, NotEnoughResources
from ._kernel import Kernel, kernel

__version__ = _core.library()[0]

__all__ = [
    "Array",
    "Busy",
    "Claim",
    "CompileError",
    "Error",
    "Invalid",
    "Kernel",
    "NoSuchPlace",
    "NotEnoughResources",
    "Place",
    "current",
    "here",
    "invade",
    "kernel",
    "pfb",
]
