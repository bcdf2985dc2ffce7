"""usage: python -m claims SCRIPT [ARGUMENT...]
       python -m claims build SCRIPT [-o EXECUTABLE]

The first runs a script. Under mpirun only rank 0 does, and its claims span all ranks.
The second compiles the script's main() into an executable that needs no interpreter.
"""

import argparse
import runpy
import sys
import threading
import traceback
from pathlib import Path

import threadpoolctl

from . import _claim, _core, _variants
from ._errors import CompileError

USAGE_ERROR, INTERRUPTED = 2, 130


def run_script(script: str) -> int:
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as stop:
        if stop.code is None:
            return 0
        if isinstance(stop.code, int):
            return stop.code
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException as error:
        frames = error.__traceback__
        while frames is not None and frames.tb_frame.f_code.co_filename != script:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
    return 0


def run_job(script: str) -> int:
    # The other ranks call libraries only from workers, each of which has one core.
    limits = threadpoolctl.threadpool_limits(1)

    def app() -> int:
        limits.restore_original_limits()
        status = run_script(script)
        # As at the interpreter's exit, but while the other ranks are still there.
        getattr(threading, "_shutdown")()  # noqa: B009
        for claim in reversed(_claim.open_claims()):
            claim.retreat()
        sys.stdout.flush()
        return status

    _variants.is_in_job = True
    return _core.job_main(app)


def build(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("python -m claims build")
    parser.add_argument("script", type=Path)
    parser.add_argument("-o", "--output", type=Path, help="by default, the script without .py")
    options = parser.parse_args(arguments)
    output = options.output or Path(options.script.stem)
    if not options.script.is_file():
        parser.error(f"there is no file {options.script}")
    if output.exists() and output.samefile(options.script):
        parser.error("the executable would replace the script; name another with -o")
    if not _variants.has_numba():
        parser.error("this needs Numba")
    from . import _build

    try:
        _build.build(options.script, output)
    except CompileError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def main() -> int:
    del sys.argv[0]
    if not sys.argv or sys.argv[0].startswith("-"):
        wants_help = sys.argv[:1] in (["-h"], ["--help"])
        print(__doc__, end="", file=sys.stdout if wants_help else sys.stderr)
        return 0 if wants_help else USAGE_ERROR
    if sys.argv[0] == "build":
        return build(sys.argv[1:])
    sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
    return run_job(sys.argv[0])


if __name__ == "__main__":
    sys.exit(main())
