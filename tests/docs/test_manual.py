"""The manual against the product. usage: test_manual.py LIBCLAIMS PROGRAM..."""

import ctypes
import re
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Iterable, Iterator
from pathlib import Path

import snippets
from manual import ROOT, Block, Mistake, blocks, pages, prose
from stand_ins import NOT_RUN, REPLACED, is_run

PRODUCT = """include base constraints os-shim manager net runtime claims tuning dist interop
    apps""".split()
TERM = r"(cores|places|curve|memory|kind|wait)\("
PLACEHOLDER = r"\b(min|max|n|N|T)\b|\.\.\."


def read(paths: Iterable[Path]) -> str:
    return "\n".join(path.read_text("utf-8") for path in paths)


MANUAL = read(pages())
HEADERS = read(ROOT.glob("include/**/*.h"))
SOURCES = read(path for folder in PRODUCT for path in (ROOT / folder).rglob("*.[chf]*"))


def anchors(page: Path) -> Iterator[str]:
    """As GitHub makes them."""
    seen: list[str] = []
    for title in re.findall(r"^#+ (.*)", prose(read([page])), re.MULTILINE):
        name = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        yield f"{name}-{seen.count(name)}" if name in seen else name
        seen.append(name)


def broken_links(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(read([page]))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{page.name}: {link}"


def untested_files(page: Path) -> Iterator[str]:
    """Files that nothing builds, and programs that nothing runs."""
    commands = [c.text for block in blocks(page) for c in block.commands() if is_run(c.text)]
    frame = snippets.frame_of(page)
    includes = re.findall(r'^#include ".*', read([page]), re.MULTILINE)
    users = "\n".join([*commands, *includes, read([frame] if frame else [])])
    for block in blocks(page):
        tool = {"meson.build": "meson ", "CMakeLists.txt": "cmake "}.get(
            Path(block.file or "").name
        )
        if block.file and not re.search(rf"(?<![\w-]){re.escape(tool or block.file)}", users):
            yield f"{block.where}: {block.file}"
    for command in filter(lambda text: text.startswith(snippets.COMPILERS), commands):
        program = (re.findall(r" -o (\S+)", command) or ["a.out"])[0]
        if not re.search(rf"\./{re.escape(program)}\b", users):
            yield f"{page.name}: {program}"


def spellings(constant: str) -> Iterator[str]:
    for text in re.findall(rf"{constant}(?<!\w{constant})(?: = | \(\(size_t\))([\d <]+)", SOURCES):
        base, _, shift = text.partition("<<")
        value = int(base) << int(shift or 0)
        yield f"{value:,}"
        for power, unit in enumerate(("KiB", "MiB", "GiB", "TiB"), 1):
            if value % 1024**power == 0:
                yield f"{value // 1024**power} {unit}"


def wrong_limits(text: str) -> Iterator[str]:
    for before, constant in re.findall(r"([^|>\n]*)<!-- (\w+) -->", text):
        if not any(re.search(rf"(?<![\d,]){s}(?!,?\d)", before) for s in spellings(constant)):
            yield constant


def all_blocks() -> list[Block]:
    return [block for page in pages() for block in blocks(page)]


class Manual(unittest.TestCase):
    def assert_none(self, found: Iterable[str], why: str) -> None:
        self.assertFalse(sorted(found), why)

    def test_links_lead_somewhere(self) -> None:
        others = [*ROOT.glob("[be]*/README.md"), ROOT / "CHANGELOG.md"]
        self.assert_none(
            (link for page in pages() + others for link in broken_links(page)), "broken"
        )

    def test_the_readme_lists_every_page(self) -> None:
        readme = read(pages()[:1])
        self.assert_none(
            (p.name for p in pages()[1:] if f"(docs/{p.name})" not in readme), "unlisted"
        )

    def test_every_page_with_a_snippet_has_a_test(self) -> None:
        tested = re.findall(r"'([\w/-]+)'", read([snippets.HERE / "meson.build"]))
        with_steps = (page for page in pages() if snippets.steps_of(page))
        names = (str(page.relative_to(ROOT).with_suffix("")) for page in with_steps)
        self.assert_none((name for name in names if name not in tested), "not in meson.build")

    def test_every_file_is_built_and_run(self) -> None:
        self.assert_none((name for page in pages() for name in untested_files(page)), "untested")

    def test_commands_that_cannot_run_are_well_formed(self) -> None:
        commands = [c.text for b in all_blocks() for c in b.commands() if not is_run(c.text)]
        subprocess.run(["bash", "-n"], input="\n".join(commands), text=True, check=True)
        scripts = (text.split()[0] for text in commands if text.startswith("scripts/"))
        self.assert_none((path for path in scripts if not (ROOT / path).exists()), "missing")

    def test_every_stand_in_is_needed(self) -> None:
        commands = "".join("\n" + c.text for block in all_blocks() for c in block.commands())
        entries = ["\n" + start for start in NOT_RUN] + list(REPLACED)
        self.assert_none((entry for entry in entries if entry not in commands), "unused")

    def test_constraints_in_the_text_parse(self) -> None:
        parse = ctypes.CDLL(LIBRARY).claim_constraint_parse
        parse.restype = ctypes.c_void_p
        spans = (span.replace("\\|", "|") for span in re.findall("`([^`]+)`", prose(MANUAL)))
        texts = [s for s in spans if re.match(TERM, s) and not re.search(PLACEHOLDER, s)]
        self.assertGreater(len(texts), 10)
        self.assert_none((text for text in texts if not parse(text.encode())), "not a constraint")

    def test_every_call_is_named(self) -> None:
        calls = set(
            re.findall(
                r"^(?:CLAIM_API|static inline) [^(]*?\b(?!claim_private_)(\w+)\(",
                HEADERS,
                re.MULTILINE,
            )
        )
        self.assertGreater(len(calls), 100)
        self.assert_none(calls - set(re.findall(r"\w+", MANUAL)), "not in the manual")

    def test_every_name_exists(self) -> None:
        names = set(re.findall(r"\b(?:claim|CLAIMS?|pfb|PFB)_\w+", MANUAL))
        self.assert_none((name for name in names if name not in SOURCES), "not in the product")

    def test_every_variable_is_listed(self) -> None:
        listed = set(re.findall(r"\w+", read([ROOT / "docs/reference.md"])))
        variables = set(re.findall(r'"(CLAIMS_[A-Z_]+)"', SOURCES))
        self.assert_none(variables - listed, "not in docs/reference.md")

    def test_every_option_is_named(self) -> None:
        def help_of(*command: str) -> str:
            return subprocess.check_output([*command, "--help"], text=True)

        commands = re.findall(r"^  (\w+)  ", help_of(PROGRAMS[0]), re.MULTILINE)
        self.assertIn("run", commands)
        texts = [*map(help_of, PROGRAMS), *(help_of(PROGRAMS[0], command) for command in commands)]
        offered, named = (set(re.findall(r"--\w[\w-]*", t)) for t in ("\n".join(texts), MANUAL))
        self.assert_none(offered - named, "not in the manual")

    def test_limits_are_those_of_the_code(self) -> None:
        self.assert_none(wrong_limits(MANUAL), "the code has another value, or no such constant")


class PlantedMistakes(unittest.TestCase):
    def page(self, text: str) -> Path:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        page = Path(folder.name, "planted.md")
        page.write_text(text, "utf-8")
        (page.parent / "home").mkdir()
        return page

    def test_a_block_that_nothing_runs(self) -> None:
        for text in "```\nx\n```\n", "```c\nint x;\n```\n", "- a\n  ```c\n  x\n  ```\n", "```sh\n":
            with self.subTest(text), self.assertRaises(Mistake):
                list(blocks(self.page(text)))

    def test_a_file_that_nothing_builds_or_runs(self) -> None:
        page = self.page("```c a.c\n```\n```c b.c\n```\n```sh\ncc b.c -o b\n```\n")
        self.assertEqual(list(untested_files(page)), ["planted.md:1: a.c", "planted.md: b"])

    def test_broken_links(self) -> None:
        page = self.page("# A `b`\n[good](#a-b) [bad](#a) [gone](gone.md)\n")
        self.assertEqual(list(broken_links(page)), ["planted.md: #a", "planted.md: gone.md"])

    def test_a_wrong_limit(self) -> None:
        self.assertEqual(len(list(wrong_limits("| 14 <!-- CLAIM_MAX_DIMS --> 4 <!-- GONE -->"))), 2)

    def test_a_failure_or_other_output(self) -> None:
        for block in (
            "sh\nfalse | true",
            "console\n$ echo 1\n2",
            "console varies\n$ echo 1.5 3\n2.5 4",
        ):
            page = self.page(f"```{block}\n```\n")
            with self.subTest(block), self.assertRaises(Mistake):
                snippets.run(page, page.parent)


if __name__ == "__main__":
    LIBRARY, *PROGRAMS = sys.argv[1:]
    unittest.main(argv=sys.argv[:1], buffer=True)
