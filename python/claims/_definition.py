"""A kernel as its author wrote it, which is all that another rank needs to compile it."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ._signature import FIRST, HALO, PLAIN, WHOLE, Parameter, Signature, fits, parse

MOST_PARAMETERS = 32  # as in native/launch.h


class Definition:
    def __init__(
        self,
        function: Callable[..., object],
        types: Sequence[str] | None,
        c: str | None,
        whole: Iterable[str],
        halo: Iterable[str],
        options: Mapping[str, Any],
    ) -> None:
        function = getattr(function, "py_func", function)  # if Numba has decorated it
        if not inspect.isfunction(function):
            raise TypeError(f"a kernel must be a function, and not {function!r}")
        if options.get("parallel"):
            raise TypeError("a kernel takes no parallel=: its pieces already run on all cores")
        if options.get("cache"):
            raise TypeError("a kernel takes no cache=: it would keep old values of its globals")
        self.function, self.c, self.options = function, c, dict(options)
        self.name = function.__name__
        parameters = inspect.signature(function).parameters
        self.names = list(parameters)
        if any(p.kind > p.POSITIONAL_OR_KEYWORD for p in parameters.values()):
            raise TypeError(f"the kernel {self.name} may have no *, *args or **keywords")
        if len(self.names) > MOST_PARAMETERS:
            raise TypeError(f"the kernel {self.name} has more than {MOST_PARAMETERS} parameters")
        roles = dict.fromkeys(self.names, PLAIN)
        for option, role, names in ("whole", WHOLE, whole), ("halo", HALO, halo):
            for name in [names] if isinstance(names, str) else names:
                if name not in roles:
                    raise TypeError(f"{option}= names {name!r}, no parameter of {self.name}")
                if roles[name] not in (PLAIN, role):
                    raise TypeError(f"whole= and halo= both name {name!r}")
                roles[name] = role
        self.roles = "".join(FIRST if name == "first" else roles[name] for name in self.names)
        self.passed = inspect.Signature([p for p in parameters.values() if p.name != "first"])
        self.stated: dict[str, Parameter] = {}
        if types is not None:
            if isinstance(types, str) or len(types) != len(self.passed.parameters):
                raise TypeError(f"types= needs a text for each of {self.name}{self.passed}")
            self.stated = dict(zip(self.passed.parameters, map(parse, types), strict=True))

    @property
    def where(self) -> str:
        code = self.function.__code__
        return f"{code.co_filename}:{code.co_firstlineno}"

    def check(self, signature: Signature) -> None:
        for name, given in zip(self.names, signature, strict=True):
            if name in self.stated and not fits(given, self.stated[name]):
                raise TypeError(f"{self.name} takes {name} as {self.stated[name]}, not as {given}")
