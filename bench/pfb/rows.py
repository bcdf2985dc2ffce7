"""claims-pfb, from start to exit, against cat reading the same files from the page cache."""

import atexit
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Case, Program, Row, Side

TIME = Program("bench/pfb/pfb-time")
PFB = Program("apps/pfb/claims-pfb")
SCRATCH = TemporaryDirectory(prefix="claims-pfb-")
atexit.register(SCRATCH.cleanup)  # which also keeps it: only ROWS outlives the loading
INPUTS = {
    "--pressure": Program("bench/pfb/press.pfb"),
    "--saturation": Program("bench/pfb/satur.pfb"),
    "--porosity": Program("bench/pfb/porosity.pfb"),
    "--specific-storage": Program("bench/pfb/specific_storage.pfb"),
    "--mask": Program("bench/pfb/mask.pfb"),
}


def row(name: str, target: float, arguments: list[Program | str]) -> Row:
    files = [word for word in arguments if isinstance(word, Program)]
    ours, cat = Side("claims", [TIME, PFB, *arguments]), Side("cat", [TIME, "cat", *files])
    return Row(name, target, "ms", [Case(f"{len(files)}GiB", ours, [cat])])


def mean(axis: str) -> Row:
    output = str(Path(SCRATCH.name, "mean.pfb"))
    return row(
        f"pfb-mean-{axis}", 1.2, ["mean", "--axis", axis, INPUTS["--pressure"], "-o", output]
    )


def storage() -> Row:
    arguments: list[Program | str] = ["storage"]
    for option, file in INPUTS.items():
        arguments += [option, file]
    return row("pfb-storage", 1, arguments)


ROWS = [*map(mean, "xyz"), storage()]
