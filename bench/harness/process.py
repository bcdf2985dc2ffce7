"""Runs one side in a process of its own and reads what it reports."""

import math
import os
import re
import signal
import subprocess
from collections import defaultdict
from pathlib import Path
from statistics import median

from .model import Figures, Program, Side

TIME_LIMIT = 120
FIGURE = re.compile(r"^([a-z][\w-]*) ([-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf))$", re.MULTILINE)
# Each side states its own settings, so the caller's must not reach it.
SETTINGS = ("OMP_", "GOMP_", "KMP_", "CLAIMS_TOPOLOGY", "CLAIMS_TILE")


class BenchError(Exception):
    """A side failed, or did not do the same work as the others."""


def run(side: Side, build: Path, scratch: Path) -> Figures:
    def spell(word: object) -> str:
        return str(build / word.path if isinstance(word, Program) else word)

    command = [spell(word) for word in side.command]
    env = {name: value for name, value in os.environ.items() if not name.startswith(SETTINGS)}
    env.update((name, spell(value)) for name, value in side.env.items())
    env["BENCH_SCRATCH"] = str(scratch)
    figures = parse(output_of(command, env))
    if not 0 < figures.get("cost", 0) < math.inf:
        raise BenchError(f"{' '.join(command)} printed no positive, finite cost")
    return figures


def output_of(command: list[str], env: dict[str, str]) -> str:
    try:
        child = subprocess.Popen(
            command, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True
        )
    except OSError as error:
        raise BenchError(f"{command[0]} cannot be run: {error.strerror}") from error
    with child:
        try:
            output, _ = child.communicate(timeout=TIME_LIMIT)
        except subprocess.TimeoutExpired as error:
            raise BenchError(f"{' '.join(command)} took over {TIME_LIMIT} s") from error
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
    if child.returncode != 0:
        raise BenchError(f"{' '.join(command)} ended with status {child.returncode}")
    return output


def parse(output: str) -> Figures:
    """A name that is printed several times stands for the median of its values."""
    values: defaultdict[str, list[float]] = defaultdict(list)
    for name, value in FIGURE.findall(output):
        values[name].append(float(value))
    return {name: median(samples) for name, samples in values.items()}
