"""The manual's Markdown as pages, blocks and commands. README.md here has the conventions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"^( *)(`{3,}|~{3,})(.*)\n((?s:.*?))^ *\2$", re.MULTILINE)
SHELLS = ("sh", "console")
OPTIONS = ("varies", "rounded", "status", "before", "after")


class Mistake(Exception):
    """Something that is wrong in the manual."""


@dataclass
class Command:
    text: str
    output: list[str] | None  # None where the page does not show it


@dataclass
class Block:
    where: str
    language: str
    file: str | None
    options: dict[str, str]
    text: str

    def commands(self) -> list[Command]:
        commands: list[Command] = []
        continued = False
        for line in self.text.splitlines() if self.file is None else []:
            if continued:
                commands[-1].text += "\n" + line
            elif self.language == "sh":
                commands += [Command(line, None)] if line.strip() else []
            elif line.startswith("$ "):
                commands.append(Command(line[2:], []))
            elif commands and commands[-1].output is not None:
                commands[-1].output.append(line)
                continue
            else:
                raise Mistake(f"{self.where}: output before any command")
            continued = line.endswith("\\")
        return commands


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page: Path) -> Iterator[Block]:
    text = page.read_text("utf-8")
    if re.search(r"^[ >]*(```|~~~)", prose(text), re.MULTILINE):
        raise Mistake(f"{page.name}: a block is not closed, or is inside a quotation")
    for match in FENCE.finditer(text):
        indent, _, info, body = match.groups()
        line = text.count("\n", 0, match.start()) + 1
        where = f"{page.name}:{line}"
        language, *words = info.split() or [""]
        if info.split() == ["text", "picture"]:
            continue
        options = dict(word.partition("=")[::2] for word in words)
        files = [name for name in options if name not in OPTIONS]
        if len(files) > 1 or not (files or language in SHELLS):
            raise Mistake(f"{where}: no test runs this block; see tests/docs/README.md")
        body = re.sub(f"^{indent}", "", body, flags=re.MULTILINE)
        yield Block(where, language, files[0] if files else None, options, body)


def prose(text: str) -> str:
    return FENCE.sub("", text)
