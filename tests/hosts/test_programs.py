"""The project's own programs give the same results on three hosts as on one."""

import math
import os
from pathlib import Path

from jobs import CLAIMS, HASTY, HOSTS, YIELDING, HostsCase, across, built, held, on

SBATCH = Path(__file__).parents[2] / "examples/hosts/heat.sbatch"


class Heat(HostsCase):
    def setUp(self) -> None:
        super().setUp()
        self.heat = [built("apps/heat/claims-heat"), "--size", "200"]

    def field(self, command: list[str], places: str) -> bytes:
        self.assertIn(places, self.output([*command, "--npy", "field.npy"]))
        return (self.folder / "field.npy").read_bytes()

    def test_the_field_is_the_same_with_either_removal(self) -> None:
        job = [*self.heat, "--steps", "3"]
        alone = self.field(job, "in 1 place")
        for removal in ("sticky", "two-phase"):
            self.assertEqual(self.field(across(*job, "--removal", removal), "in 3 places"), alone)

    def test_it_leaves_a_host_for_a_newcomer_though_most_of_its_reinvades_are_sticky(self) -> None:
        self.start(across(*self.heat, "--steps", "1000000", "--removal", "two-phase"))
        self.eventually(lambda: held()[1] > 0, True)
        self.output(on("two", CLAIMS, "run", "--want", "cores(2) && wait(20s)", "true"))
        self.eventually(lambda: held()[1] > 0, True)

    def test_each_host_needs_memory_for_its_part(self) -> None:
        if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") > 80 << 30:
            self.skipTest("the largest plate may fit here")
        self.refuse("needs 82.8 GiB on one", across(*self.heat, "--size", "100000"), **HASTY)

    def test_only_one_rank_speaks(self) -> None:
        self.assertEqual(self.output(across(*self.heat, "--help")).count("Usage"), 1)
        code, _, errors = self.start(across(*self.heat, "--steps", "0"), **HASTY).end()
        self.assertEqual((code, errors.count("whole number")), (2, 1))

    def test_the_batch_script_runs_on_the_nodes_that_slurm_names(self) -> None:
        scontrol = self.folder / "scontrol"
        scontrol.write_text("#!/bin/sh\nprintf '%s\\n' " + " ".join(HOSTS))
        scontrol.chmod(0o755)
        folders = [self.folder, Path(CLAIMS).parent, Path(self.heat[0]).parent, os.environ["PATH"]]
        script = ["sh", str(SBATCH), "--size", "200", "--steps", "2"]
        self.assertIn("in 3 places", self.output(script, PATH=":".join(map(str, folders))))


class Others(HostsCase):
    def test_integrate(self) -> None:
        job = [built("apps/integrate/claims-integrate"), "sin(1e5*x)", "0", "1", "--verbose"]
        alone = self.output(job)
        for extra in ([], ["--background"]):
            code, output, errors = self.start(across(*job, *extra)).end()
            self.assertEqual((code, output), (0, alone), errors)
            self.assertIn("cores: 6 at most", errors)

    def test_examples(self) -> None:
        def results(output: str) -> list[str]:
            lines = (line.split(",")[0] for line in output.splitlines() if "place" not in line)
            return sorted(lines)

        for path in ("examples/two_tasks", "examples/cg_malleable", "examples/gauss"):
            with self.subTest(path):
                spread = self.output(across(built(path)))
                self.assertEqual(results(spread), results(self.output([built(path)])))
        self.assertEqual(self.output(across(built("examples/invade"))).count(" of 3\n"), 3)

    def test_a_search_follows_hosts_that_come_and_go(self) -> None:
        *places, result = self.output(across(built("examples/tree_search"))).splitlines()
        self.assertEqual(places, [f"places: {count}" for count in (3, 1, 3)])
        self.assertRegex(result, r"found (\d+) of \1 ")

    def test_hypre_runs_between_changes(self) -> None:
        command = across(built("examples/hosts/hypre_steps"))
        *steps, centre = self.output(command, **YIELDING).splitlines()
        self.assertEqual(steps, [f"hypre ran on {count} host(s)" for count in (1, 3, 2, 3)])
        # Each sine mode decays by its own factor, and only the odd ones reach the centre.
        decay = [20 * (2 - 2 * math.cos(mode * math.pi / 64)) for mode in range(1, 64, 2)]
        exact = 1000 / 32**2 * sum((1 + a + b) ** -4 for a in decay for b in decay)
        self.assertAlmostEqual(float(centre.split()[1]), exact, delta=1e-7)
