#!/usr/bin/env python3
"""Usage: commands.py SOURCE_TREE MAN_FOLDER PROGRAM...

Each option in a command's getopt tables is in its manual page and is completed.
"""

import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

SOURCE, MAN = Path(sys.argv[1]), Path(sys.argv[2])
PROGRAMS = {Path(path).name: str(Path(path).absolute()) for path in sys.argv[3:]}
FOR_THE_LIBRARY = {"--on-demand"}


def options_in(*sources: Path) -> set[str]:
    text = "".join(source.read_text("utf-8") for source in sources)
    return {f"--{name}" for name in re.findall(r'\{\s*"([a-z-]+)",\s*[a-z]+_argument', text)}


def options_of(name: str) -> set[str]:
    return options_in(*(SOURCE / "apps" / name.removeprefix("claims-")).rglob("*.c")) - {"--help"}


def offered(line: str) -> set[str]:
    name, *words = line.split(" ")
    command = [SOURCE / "tests/install/complete", SOURCE / "completion/claims.bash", PROGRAMS[name]]
    return set(subprocess.check_output([*command, *words], text=True).split())


def page(name: str) -> str:
    return (MAN / name).read_text("utf-8").replace(r"\-", "-")


class Manual(unittest.TestCase):
    def test_every_option_is_in_its_page(self) -> None:
        for name in PROGRAMS:
            self.assertTrue(options_of(name), name)
            named = set(re.findall(r"--[a-z-]+", page(f"{name}.1")))
            self.assertEqual(options_of(name) - named, set(), name)

    @unittest.skipUnless(shutil.which("groff"), "groff is not installed")
    def test_groff_has_no_warning(self) -> None:
        pages = [MAN / "claims.7", *(MAN / f"{name}.1" for name in PROGRAMS)]
        command = ["groff", "-man", "-Tutf8", "-ww", "-z", *pages]
        self.assertEqual(subprocess.check_output(command, stderr=subprocess.STDOUT), b"")


class Completion(unittest.TestCase):
    def test_every_option_is_offered(self) -> None:
        for name in PROGRAMS.keys() - {"claims"}:
            self.assertEqual(
                options_of(name) - FOR_THE_LIBRARY - offered(f"{name} --"), set(), name
            )

    def test_each_command_of_claims_offers_its_own_options(self) -> None:
        found = set()
        for command in offered("claims "):
            options = options_in(*(SOURCE / "apps/claims").rglob(f"{command}.c"))
            self.assertEqual(offered(f"claims {command} --"), options | {"--help"}, command)
            found |= options
        self.assertEqual(options_of("claims") - found, set())

    def test_commands_and_values(self) -> None:
        for line, expected in {
            "claims r": "run record revoke",
            "claims nonsense --": "",
            "claims run --cores ": "",
            "claims run -c 2 --e": "--elastic",
            "claims run --cores = 2 -e mapfil": "mapfile",
            "claims record -o ": "<files>",
            "claims record -o out.svg -- mapfil": "mapfile",
            "claims run ls --": "<files>",
            "claimsd --socket = ": "<files>",
            "claims-heat --removal = t": "two-phase",
            "claims-heat --removal =": "sticky two-phase",
            "claims-integrate x 0 1 --tolerance ": "",
            "claims-pfb m": "mean min max multiply",
            "claims-pfb sum a.pfb --and wat": "water-table-depth",
            "claims-pfb sum --axis ": "x y z t",
            "claims-pfb storage --pressure ": "<files>",
        }.items():
            if line.split()[0] in PROGRAMS:
                self.assertEqual(offered(line), set(expected.split()), line)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
