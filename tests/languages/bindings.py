#!/usr/bin/env python3
"""Each public call has a Fortran binding or a reason in unbound.txt, and each reason is needed."""

import fnmatch
import re
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
INCLUDE = HERE / "../../include/claims"


def read(pattern):
    return "".join(path.read_text("utf-8") for path in INCLUDE.glob(pattern))


calls = set(re.findall(r"^CLAIM_API[^(;]*?\b(claim_\w+)\(", read("*.h"), re.MULTILINE))
fortran = read("fortran/*.f90")
bound = set(re.findall(r"name='(\w+)'", fortran))
bound |= set(re.findall(r"(?:function|subroutine) (\w+)\(.*\)[ &\n]+bind\(c\)", fortran))
lines = (HERE / "unbound.txt").read_text("utf-8").splitlines()
patterns = [pattern for line in lines if line.startswith(" ") for pattern in line.split()]

excused = {pattern: fnmatch.filter(calls - bound, pattern) for pattern in patterns}
missing = (calls - bound).difference(*excused.values())
faults = [f"{call} has neither a binding nor a reason" for call in sorted(missing)]
faults += [f"{pattern} excuses nothing" for pattern, names in excused.items() if not names]
sys.exit("\n".join(faults) or 0)
