"""The exceptions that stand for the statuses of Claims."""

import os
from typing import NoReturn


class Error(Exception):
    """A call of Claims failed. The message names the cause."""


class NotEnoughResources(Error):
    """The constraint's minimum cannot be met. Nothing has changed."""


class Invalid(Error, ValueError):
    """An argument or a file is wrong, or the claim or the array is gone."""


class Busy(Error):
    """The claim or the array is in use, as by a part that NumPy still refers to."""


class NoSuchPlace(Error, IndexError):
    """The place has left, or the claim never had it."""


class CompileError(Error):
    """A kernel or a program cannot be compiled. The message has the file and the line."""


class SystemRefused(Error, OSError):
    """The operating system or the manager refused."""


_BY_STATUS: dict[str, type[BaseException]] = {
    "CLAIM_NOT_ENOUGH_RESOURCES": NotEnoughResources,
    "CLAIM_INVALID": Invalid,
    "CLAIM_BUSY": Busy,
    "CLAIM_NO_SUCH_PLACE": NoSuchPlace,
    "CLAIM_NO_MEMORY": MemoryError,
    "CLAIM_SYSTEM": SystemRefused,
}


def raise_status(status: str, cause: bytes) -> NoReturn:
    if status == "CLAIM_INTERRUPTED":
        raise KeyboardInterrupt
    raise _BY_STATUS.get(status, Error)(os.fsdecode(cause))
