"""claims-opt as its users meet it.

usage: test_opt.py CLAIMS_OPT LIBCLAIMS BUILD_FOLDER MPIRUN|- COMPILER...
OPT_SEED picks other generated programs.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import generate

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
OPT, LIBRARY, BUILD = (Path(path).resolve() for path in sys.argv[1:4])
MPIRUN, *COMPILER = sys.argv[4:]
FLAGS = ["--", f"-I{ROOT / 'include'}"]
SEED = int(os.environ.get("OPT_SEED", "1"))


def marked(text):
    lines = enumerate(text.splitlines(), 1)
    return {(n, name) for n, line in lines for name in re.findall(r"/\* expect (\S+)", line)}


def said(output):
    found = re.findall(r"^.+?:(\d+):\d+: (?:error|warning|note): .* \[(\S+)\]$", output, re.M)
    return {(int(line), name) for line, name in found}


class Case(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()

    def run_here(self, *command, status=0, **env):
        done = subprocess.run(
            command, cwd=self.folder, env=os.environ | env, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stderr if status == 2 else done.stdout

    def opt(self, *words, status=0):
        return self.run_here(OPT, *words, status=status)

    def write(self, name, text):
        (self.folder / name).write_bytes(text.encode())
        return name

    def read(self, name):
        return (self.folder / name).read_bytes().decode()

    def compile(self, source, program, *flags):
        links = [LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}"]
        self.run_here(*COMPILER, FLAGS[1], source, "-o", program, *links, *flags)

    def on_places(self, program, places, *launcher, tiles=4):
        return self.run_here(
            *launcher,
            f"./{program}",
            f"cores({places}) && places({places})",
            CLAIMS_TOPOLOGY=f"package:{tiles} [numa] core:1 pu:1",
            CLAIMS_MANAGER="private",
            ASAN_OPTIONS="detect_leaks=0",
            HWLOC_COMPONENTS="-x86,-linux:pci,-linux:io",
        )


class Reports(Case):
    def test_marked_lines_and_no_others(self):
        output = self.opt("check", HERE / "reports.c", *FLAGS, status=1)
        self.assertEqual(said(output), marked((HERE / "reports.c").read_text()))

    def test_our_own_programs_are_clean(self):
        folders = [ROOT / "examples", *(ROOT / "apps" / d for d in ("heat", "integrate", "pfb"))]
        entries = json.loads((BUILD / "compile_commands.json").read_text())
        files = {Path(entry["directory"], entry["file"]).resolve() for entry in entries}
        ours = [f for f in files if f.suffix == ".c" and any(map(f.is_relative_to, folders))]
        self.assertIn(ROOT / "examples/gauss.c", ours)
        self.assertEqual(self.opt("check", "-p", BUILD, *ours), "")

    def test_reported_uses_fail_when_run(self):
        self.write("p.c", generate.program(SEED, [generate.misuses], 60))
        reported = {line for line, _ in said(self.opt("check", "p.c", *FLAGS, status=1))}
        self.compile("p.c", "p")
        uses = re.findall(r"use (\d+) (\d)", self.on_places("p", 1))
        self.assertEqual({ok for line, ok in uses if int(line) in reported}, {"0"})

    def test_flags_come_from_the_database(self):
        (self.folder / "build").mkdir()
        self.write("a b.c", "#include <claims.h>\nvoid f(claim_t c) { CALL(c); CALL(c); }\n")
        command = f"ccache gcc -DCALL=claim_retreat {FLAGS[1]} -fno-gcse -MD -MF d -c '../a b.c'"
        entry = {"directory": str(self.folder / "build"), "command": command, "file": "../a b.c"}
        self.write("build/compile_commands.json", json.dumps([entry]))
        self.assertRegex(self.opt("check", status=1), r"^a b\.c:2:30: error: ")
        self.assertEqual(os.listdir(self.folder / "build"), ["compile_commands.json"])

    def test_trouble_is_named(self):
        self.assertIn("No such file", self.opt("check", "gone.c", status=2))
        self.assertIn("gone.h", self.opt("check", self.write("a.c", '#include "gone.h"'), status=2))
        self.write("compile_commands.json", "[{")
        self.assertIn("malformed", self.opt("check", status=2))


class Rewrites(Case):
    def test_marked_lines_and_no_others(self):
        text = (HERE / "rewrites.c").read_text()
        for ending in "\n", "\r\n":
            self.write("a.c", text.replace("\n", ending))
            diff = subprocess.check_output(
                [OPT, "rewrite", "--inexact", "a.c", *FLAGS], cwd=self.folder
            )
            (self.folder / "diff").write_bytes(diff)
            self.run_here("patch", "--binary", "--fuzz=0", "-o", "patched.c", "a.c", "diff")
            output = self.opt("rewrite", "--inexact", "--apply", "a.c", *FLAGS)
            self.assertEqual(said(output), marked(text))
            self.assertEqual(self.read("a.c"), self.read("patched.c"))
            self.assertEqual(set(re.findall("\r?\n", self.read("a.c"))), {ending})
            self.assertLessEqual(
                set(re.findall(r"/\*.*?\*/", text)), set(re.findall(r"/\*.*?\*/", self.read("a.c")))
            )
            self.assertEqual(self.opt("rewrite", "--inexact", "a.c", *FLAGS), "")
        self.run_here(*COMPILER, FLAGS[1], "-fsyntax-only", "-Wall", "-Werror", "a.c")

    def test_only_saxpy_changes_among_the_view_examples(self):
        examples = [ROOT / "examples/saxpy.c", ROOT / "examples/gauss.c"]
        diff = self.opt("rewrite", *examples, *FLAGS)
        self.assertEqual(re.findall(r"^\+\+\+ .*/(.*)", diff, re.M), ["saxpy.c"])

    def test_generated_programs_print_the_same(self):
        kinds = [generate.broadcasts, generate.broadcasts, generate.halos]
        self.write("p.c", generate.program(SEED, kinds, 60))
        self.compile("p.c", "before")
        rules = [name for _, name in said(self.opt("rewrite", "--apply", "p.c", *FLAGS))]
        self.assertIn(rules.count("needless-broadcast"), range(4, 36))
        self.assertGreater(rules.count("unchanged-halo"), 4)
        self.compile("p.c", "after")
        for places in 1, 4:
            self.assertEqual(self.on_places("after", places), self.on_places("before", places))
        if MPIRUN != "-":
            ranks = [MPIRUN, "-np", "2"]
            before, after = (self.on_places(p, 2, *ranks, tiles=1) for p in ("before", "after"))
            self.assertIn("2 places", before)
            self.assertEqual(after, before)

    def test_every_variant_of_gram_gives_the_same(self):
        shutil.copy(HERE / "gram.c", self.folder)
        self.compile("gram.c", "before", "-lblas")
        self.assertEqual(self.opt("rewrite", "gram.c"), "")
        changes = said(self.opt("rewrite", "--inexact", "--apply", "gram.c", *FLAGS))
        self.assertEqual(len(changes), 2)
        self.compile("gram.c", "after", "-lblas", "-Wall", "-Wextra", "-Werror")
        expected = self.run_here("./before", OMP_NUM_THREADS="1")
        for variant in "0", "1", "no-such":
            pins = ",".join(f"gram.{line}={variant}" for line, _ in changes)
            output = self.run_here("./after", CLAIMS_CHOICES=pins, OMP_NUM_THREADS="1")
            self.assertEqual(output, expected)


class Annotations(Case):
    def test_a_library_of_ones_own(self):
        self.write("lib.h", "static int slow(int x, int k) { return x * k; }\nvoid poke(int *);\n")
        self.write(
            "a.c",
            '#include "lib.h"\nint main(void) { int i = 3, a = slow(i++, 2), b = slow(i, 3);\n'
            "return a + b + slow(i, 1) + i; }\n",
        )
        self.write(
            "lib.notes",
            "\ufeffprocedure slow(x, k) {\r\n rule twice when k == 2 replace { x + x }\r\n"
            "rule thrice when k == 3 select every 5 { x + x + x } { keep } }",
        )
        output = self.opt("rewrite", "--notes", "lib.notes", "--apply", "a.c", *FLAGS)
        self.assertEqual(said(output), {(2, "twice"), (2, "thrice")})
        self.compile("a.c", "a")
        self.run_here("./a", status=6 + 12 + 4 + 4)

    def test_c_as_people_write_it(self):
        text = (HERE / "journal.c").read_text()
        words = ["--notes", HERE / "journal.notes", self.write("a.c", text)]
        reports = said(self.opt("check", *words, status=1))
        self.assertEqual(reports | said(self.opt("rewrite", "--apply", *words)), marked(text))

    def test_a_file_that_would_not_compile_is_left_alone(self):
        text = "void slow(int), fast(int);\nvoid f(int fast) { slow(fast); }\n"
        self.write("n", "procedure slow(x) { rule r replace { fast(x) } }")
        error = self.opt("rewrite", "--notes=n", "--apply", self.write("a.c", text), status=2)
        self.assertIn("would not compile", error)
        self.assertEqual(self.read("a.c"), text)

    def test_marks_links_and_write_protection_are_kept(self):
        text = "\ufeffvoid slow(int), fast(int);\r\nvoid f(void) { slow(1); } // \u00e9"
        self.write("n", "procedure slow(x) { rule r replace { fast(x) } }")
        file, link = self.folder / self.write("a.c", text), self.folder / "link.c"
        link.symlink_to("a.c")
        words = ["rewrite", "--notes=n", "--apply", "link.c"]
        file.chmod(0o444)
        self.assertIn("write-protected", self.opt(*words, status=2))
        self.assertEqual(self.read("a.c"), text)
        file.chmod(0o640)
        self.opt(*words)
        self.assertEqual(self.read("a.c"), text.replace("slow(1)", "fast(1)"))
        self.assertEqual((link.is_symlink(), file.stat().st_mode & 0o777), (True, 0o640))

    def test_mistakes_have_a_line_and_a_cause(self):
        self.write("a.c", "")
        for text, error in {
            "procedure f(a) {\n  reads b }": "2:9: error: this procedure has no parameter 'b'",
            "procedure f(int a)": "1:17: error: expected a comma or ), as parameters have no types",
            "procedure f(a) { sets P[a] = x }": "1:23: error: no property 'P' is declared",
            "procedure f(a) { sets Halo[a] = x }": "1:33: error: the property Halo has no value",
            "procedure f(a) { reads a\n": "1:24: error: expected an effect",
            'procedure f(a) {\n error e when a < B "x" }': "2:19: error: 'B' is no parameter",
            "procedure f() { rule r select { keep } }": "1:24: error: 'select' needs 2 to 16",
            "\n\ncode c { {": "3:8: error: this { is never closed",
            "procedure claim_retreat(a, b)": "1:11: error: claim_retreat was annotated with 1",
        }.items():
            with self.subTest(text):
                self.write("n", text)
                self.assertIn("n:" + error, self.opt("check", "--notes=n", "a.c", status=2))

    def unannotated(self, calls, name):
        text = re.sub("#.*", "", (ROOT / "apps/opt/notes" / name).read_text())
        lists = re.findall(r"^procedure\s+(\w+(?:,\s*\w+)*)", text, re.M)
        return sorted(set(calls) - set(re.findall(r"\w+", " ".join(lists))))

    def test_every_public_call_is_annotated(self):
        headers = "".join(path.read_text() for path in ROOT.glob("include/claims/*.h"))
        calls = re.findall(r"^CLAIM_API [^(]*?\b(\w+)\(", headers, re.M)
        self.assertGreater(len(calls), 100)
        missing = self.unannotated(calls, "claims.notes")
        if missing:
            self.fail(
                "Add to the end of apps/opt/notes/claims.notes:\n"
                + "".join(f"procedure {name} {{ unknown }}\n" for name in missing)
                + "That is always safe. Leave out { unknown } if the call only reads its handles, "
                "keeps no pointer and waits for nobody. docs/annotations.md has the other effects."
            )

    def test_cblas_is_annotated_with_the_right_arguments(self):
        header = self.run_here(*COMPILER, "-E", self.write("h.c", "#include <cblas.h>\n"))
        calls = dict(re.findall(r"\b(cblas_\w+)\s*\(([^)]*)\)", header))
        # Other headers than the reference one add calls of their own.
        if "cblas_domatcopy" not in calls:
            self.assertEqual(self.unannotated(calls, "cblas.notes"), [])
        self.assertGreater(len(calls), 140)
        lines = ["#include <cblas.h>", "void f(int n, void **p) {"]
        for name, parameters in calls.items():
            each = enumerate(parameters.replace(", ...", "").split(","))
            lines.append(f"{name}({', '.join(f'p[{i}]' if '*' in p else 'n' for i, p in each)});")
        self.assertEqual(self.opt("check", self.write("a.c", "\n".join([*lines, "}"]))), "")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
