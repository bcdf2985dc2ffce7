"""Follows one page of the manual, as a reader would.

usage: snippets.py build PAGE FOLDER BUILD_ROOT PREFIX LIBDIR [CFLAG...]
       snippets.py run PAGE FOLDER
"""

import contextlib
import ctypes
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from manual import ROOT, Block, Command, Mistake, blocks
from stand_ins import as_run, is_run

HERE = Path(__file__).resolve().parent
COMPILERS = ("cc ", "c++ ", "mpicc ", "mpifort ", "gfortran ")
BUILDERS = (*COMPILERS, "meson ", "cmake ", "ninja ")
PAGE_SECONDS = 100
PR_SET_CHILD_SUBREAPER = 36

# What differs from run to run: times, decimals, percentages, long numbers and users' names.
UNSTABLE = re.compile(r"[\d.]+ (?:[mµ]?s)\b|\S*(?:\d\.\d|\d%|\d{3})\S*|\broot\b")


def environment(home: Path, prefix: Path) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("CLAIMS_", "OMP_", "GOMP_", "KMP_"))
    }
    return inherited | {
        "HOME": str(home),
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig:{os.environ.get('PKG_CONFIG_PATH', '')}",
        # A link's $ORIGIN is not that of the library in the build.
        "LD_LIBRARY_PATH": f"{prefix}/lib",
        "PYTHONPATH": f"{prefix}/python",
        "PYTHONDONTWRITEBYTECODE": "1",
        "LC_ALL": "C.UTF-8",
        # The memory makes it a machine that no other test simulates, with a manager of its own.
        "CLAIMS_TOPOLOGY": f"numa:2(memory={2**34 + 4096 * os.getpid()}) core:4 pu:1",
        "OMP_WAIT_POLICY": "passive",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
    }


def link_installed_files(to: Path, build_root: Path, prefix: str, libdir: str, cflags: str) -> None:
    """Make a prefix of links into the build, which is much quicker than installing."""
    installed = json.loads((build_root / "meson-info/intro-installed.json").read_text("utf-8"))
    built = {Path(source).name: Path(source) for source in installed if os.path.isabs(source)}
    for source, target in installed.items():
        if not Path(target).is_relative_to(prefix) or Path(source).is_dir():
            continue
        link = to / os.path.relpath(target.replace(f"/{libdir}/", "/lib/"), prefix)
        link.parent.mkdir(parents=True, exist_ok=True)
        if source.endswith(".pc"):
            text = re.sub("^prefix=.*", f"prefix={to}", Path(source).read_text("utf-8"))
            text = text.replace(f"/{libdir}\n", "/lib\n").replace("Cflags:", f"Cflags: {cflags}")
            link.write_text(text, "utf-8")
        elif os.path.isabs(source):
            link.symlink_to(source)
        else:  # another name of a library
            start = source.replace("-static", "")
            link.symlink_to(next(path for name, path in built.items() if name.startswith(start)))
    (to / "python").symlink_to(build_root / "python")
    (to / "bin/python3").symlink_to(sys.executable)
    shutil.copytree(ROOT / "include", to / "include", dirs_exist_ok=True)


def tree_of(page: Path) -> Path:
    """Today's source tree, or that of an earlier release."""
    folders = (*page.resolve().parents, ROOT)
    return next(folder for folder in folders if (folder / "examples").is_dir())


def frame_of(page: Path) -> Path | None:
    frame = tree_of(page) / "tests/docs/frames" / f"{page.stem}.c"
    return frame if frame.exists() else None


def build(page: Path, folder: Path, build_root: str, prefix: str, libdir: str, *flags: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    link_installed_files(folder / "prefix", Path(build_root), prefix, libdir, " ".join(flags))
    home = folder / "home"
    home.mkdir()
    (home / "examples").symlink_to(tree_of(page) / "examples")

    def shell(where: str, command: str) -> None:
        env = environment(home, folder / "prefix")
        done = subprocess.run(["bash", "-ec", command], cwd=home, env=env, capture_output=True)
        if done.returncode != 0:
            raise Mistake(f"{where}: {command}\n{(done.stdout + done.stderr).decode()}")

    for block in blocks(page):
        if block.file is not None:
            (home / block.file).parent.mkdir(parents=True, exist_ok=True)
            (home / block.file).write_text(block.text, "utf-8")
        for command in block.commands():
            if command.text.startswith(BUILDERS) and is_run(command.text):
                shell(block.where, command.text)
    if frame := frame_of(page):
        shell(frame.name, f"cc -I. '{frame}' -o frame $(pkg-config --cflags --libs claims) -lm")


def steps_of(page: Path) -> list[tuple[Block, Command]]:
    steps = []
    for block in blocks(page):
        own = [c for c in block.commands() if is_run(c.text) and not c.text.startswith(BUILDERS)]
        hook = Block(block.where, "sh", None, {}, "")
        if "before" in block.options:
            steps.append((hook, Command(block.options["before"], None)))
        steps += [(block, command) for command in own]
        if "after" in block.options:
            steps.append((hook, Command(block.options["after"], None)))
    if frame := frame_of(page):
        steps.append((Block(frame.name, "sh", None, {}, ""), Command("./frame", None)))
    return steps


def script_of(steps: list[tuple[Block, Command]], log: Path) -> str:
    """One shell runs them all, so that variables and jobs last from block to block."""
    lines = ["set -o pipefail", f". '{HERE}/scenes.sh'"]
    for number, (block, command) in enumerate(steps):
        lines.append(f"{{\n{as_run(command.text)}\n}} >'{log}/{number}' 2>&1")
        lines.append(f"[ $? = {block.options.get('status', 0)} ] || exit")
        lines.append(f": >'{log}/{number}.ok'")
    return "\n".join(lines)


def matches(shown: list[str], printed: str, options: dict[str, str]) -> bool:
    if "rounded" in options:
        expected, seen = " ".join(shown).split(), printed.split()
        pairs = zip(map(float, expected), map(float, seen), strict=False)
        return len(expected) == len(seen) and all(abs(a - b) < 1e-9 for a, b in pairs)
    if "varies" in options:
        pattern, text = (
            "\n".join(" ".join(line.split()) for line in lines)
            for lines in (shown, printed.splitlines())
        )
        stable = map(re.escape, UNSTABLE.split(pattern))
        return re.fullmatch(r"\S+(?: [mµ]?s)?".join(stable), text) is not None
    return shown == printed.splitlines()


def children() -> Iterator[int]:
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(stat.parent.name)


def end_orphans() -> None:
    """End the managers that the page started, which have become this process's children."""
    while pids := list(children()):
        for pid in pids:
            os.kill(pid, signal.SIGTERM)
        os.wait()


def run(page: Path, folder: Path) -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    steps = steps_of(page)
    with tempfile.TemporaryDirectory() as scratch:
        log, home = Path(scratch), Path(scratch, "home")
        shutil.copytree(folder / "home", home, symlinks=True)
        try:
            subprocess.run(
                ["bash", "-c", script_of(steps, log)],
                cwd=home,
                env=environment(home, folder / "prefix"),
                stdin=subprocess.DEVNULL,
                timeout=PAGE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            print(f"stopped after {PAGE_SECONDS} s")
        finally:
            end_orphans()
        for number, (block, command) in enumerate(steps):
            output = log / str(number)
            printed = output.read_text("utf-8") if output.exists() else ""
            print(f"$ {command.text}\n{printed}", end="")
            if not output.with_suffix(".ok").exists():
                raise Mistake(f"{block.where}: this failed: {command.text}\n{printed}")
            if command.output is not None and not matches(command.output, printed, block.options):
                raise Mistake(f"{block.where}: {command.text} printed something else:\n{printed}")


if __name__ == "__main__":
    action, page_path, folder_path, *rest = sys.argv[1:]
    try:
        {"build": build, "run": run}[action](Path(page_path), Path(folder_path).resolve(), *rest)
    except Mistake as mistake:
        sys.exit(str(mistake))
