"""Jobs that share three hosts with each other and with local programs."""

import os
import signal
import time
from functools import partial
from pathlib import Path

from jobs import ACTOR, CLAIMS, HOSTS, HostsCase, across, held, launched, on, status, statuses


def cpu_seconds(pid: str) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def has_successor(host: str, manager: int) -> bool:
    now = status(host).get("manager")
    return now is not None and now["pid"] != manager


class Sharing(HostsCase):
    def test_a_host_that_was_left_is_idle_and_free(self) -> None:
        job = self.actor(across(ACTOR, "cores(6)"))
        self.assertEqual(job.places(), dict.fromkeys(HOSTS, 2))
        self.assertEqual(len({each["manager"]["pid"] for each in statuses()}), 3)
        rank = job.do("at 2 pid")
        job.do("two-phase cores(3)")
        self.eventually(held, [2, 1, 0])

        local = self.actor(on("three", ACTOR, "cores(2)"))
        self.assertIn("can now offer 4", job.ask("reinvade cores(5)"))
        self.assertIn("could at most offer 6", job.ask("reinvade cores(7) && wait(1h)"))
        self.assertEqual(held(), [2, 1, 2])
        job.tell("follow cores(1,all)")
        used, began = cpu_seconds(rank), time.monotonic()
        time.sleep(1.5)
        self.assertLess(cpu_seconds(rank) - used, 0.01 * (time.monotonic() - began))

        self.finish(local)
        self.eventually(held, [2, 2, 2])
        job.tell("two-phase cores(3)")
        self.assertEqual([job.hear(), job.hear()], ["ok", "ok"])
        job.do("reinvade cores(5)")
        self.assertEqual(job.places(), {"one": 2, "two": 2, "three": 1})
        self.finish(job)
        self.eventually(held, [0, 0, 0])

    def test_a_full_host_is_asked_again_after_its_manager_has_died(self) -> None:
        local = self.actor(on("two", ACTOR, "cores(2)"))
        job = self.actor(across(ACTOR, "cores(1,all)", hosts="one,two"))
        self.assertEqual(job.places(), {"one": 2})
        # A rank with no cores finds the first successor by itself, but not the second.
        for _ in range(2):
            manager = status("two")["manager"]["pid"]
            os.kill(manager, signal.SIGKILL)
            self.eventually(partial(has_successor, "two", manager), True)
        self.finish(local)
        job.tell("follow cores(1,all)")
        self.eventually(lambda: status("two").get("held"), 2)
        self.finish(job)

    def test_jobs_that_need_the_same_hosts_take_turns(self) -> None:
        jobs = [
            self.actor(across(ACTOR)),
            self.actor(on("two", *across(ACTOR, hosts="two,one,three"))),
        ]
        for _ in range(10):
            for job in jobs:
                job.tell("visit cores(4) && wait(20s)")
        self.assertEqual([job.hear() for job in jobs for _ in range(10)], ["ok 4"] * 20)
        self.eventually(held, [1, 1, 0])
        for job in jobs:
            self.finish(job)
        self.eventually(held, [0, 0, 0])

    def test_a_job_waits_for_the_one_before(self) -> None:
        first = self.actor(across(ACTOR, "cores(5)"))
        second = self.start(across(ACTOR, "cores(6)"))
        self.eventually(lambda: "waiting" in second.stderr(), True)
        self.assertFalse(second.has_spoken())
        first.do("reinvade cores(6) && wait(20s)")
        self.finish(first)
        self.assertEqual(second.hear(), "ready")
        self.finish(second)

    def test_a_job_that_reinvades_gives_way_to_newcomers(self) -> None:
        first = self.actor(across(ACTOR, "cores(6)"))
        first.tell(
            "follow places(3) && cores(1,all) && exclusive"
        )  # so it neither leaves nor lends
        self.finish(self.actor(on("two", ACTOR)))
        self.eventually(held, [2, 2, 2])

        second = self.actor(across(ACTOR))
        second.do("reinvade cores(3) && wait(20s)")
        self.assertEqual(second.places(), dict.fromkeys(HOSTS, 1))
        self.finish(second)
        self.eventually(held, [2, 2, 2])
        self.assertEqual(self.finish(first), "ok \n")

    def test_a_job_leaves_a_host_for_a_newcomer_and_comes_back(self) -> None:
        job = self.actor(across(ACTOR, "cores(6)"))
        job.tell("follow cores(3,all)")
        second = self.actor(on("two", ACTOR, "cores(2)"))
        self.assertEqual(
            [each["pid"] for each in statuses()[1]["holders"]], [int(second.do("pid"))]
        )

        # To leave this host too would break the job's own minimum, so this one waits or borrows.
        third = self.start(on("three", ACTOR, "cores(2)"))
        self.eventually(lambda: "waiting" in third.stderr() or third.has_spoken(), True)
        jobs = [each["claims"][0]["job"] for each in statuses()[2]["holders"]]
        self.assertEqual([part["rank"] for part in jobs if part], [2])
        self.finish(second)
        self.assertEqual(third.hear(), "ready")
        self.finish(third)
        self.eventually(held, [2, 2, 2])
        job.tell("places")
        self.assertEqual(job.hear(), "ok")
        self.assertEqual(sorted(job.hear().split()), ["ok", "one:2", "three:2", "two:2"])
        self.finish(job)

    def test_status_shows_ranks_as_one_job(self) -> None:
        job = self.actor(launched("one,one,two", ACTOR, "cores(3,4)"))
        name = f"one:{job.do('pid')}"
        table = self.output([CLAIMS, "status"])
        self.assertRegex(table, rf"\nA .* actor +2 .* 0-1 .*\[job {name}, 2 of its 3 ranks\] cores")
        self.assertIn("tile 0 AA", table)
        self.assertEqual(table.count("actor"), 1)
        part = {"name": name, "rank": 2, "ranks": 3, "constraint": "cores(3,4)"}
        self.assertEqual(statuses()[1]["holders"][0]["claims"][0]["job"], part)
        self.finish(job)

    def test_elastic_and_background_claims_yield_on_each_host(self) -> None:
        job = self.actor(across(ACTOR, "cores(1,all) && elastic"))
        self.eventually(held, [2, 2, 2])
        local = self.actor(on("two", ACTOR))
        self.assertEqual(job.places()["two"], 1)
        self.finish(local)

        job.do("reinvade cores(1,all) && background")
        local = self.actor(on("three", ACTOR, "cores(2)"))
        job.do("reinvade cores(1,all) && background")
        job.tell("at 2 pid")
        self.assertFalse(job.has_spoken(0.1), "a paused place ran an activity")
        self.finish(local)
        self.assertRegex(job.hear(), r"ok \d+")
        self.finish(job)

    def test_a_job_takes_cores_from_elastic_programs(self) -> None:
        idlers = [self.actor(on(host, ACTOR)) for host in HOSTS[1:]]
        for idler in idlers:
            idler.do("reinvade cores(1,all) && elastic")
        self.assertEqual(held(), [0, 2, 2])
        job = self.actor(across(ACTOR))
        job.do("reinvade cores(1,all)")
        self.assertEqual(job.places(), {"one": 2, "two": 1, "three": 1})
        for each in (job, *idlers):
            self.finish(each)

    def test_a_minimum_is_gathered_from_what_large_hosts_have_left(self) -> None:
        large = {"CLAIMS_TOPOLOGY": "numa:4 core:8 pu:1"}
        local = self.actor([ACTOR, "cores(11)"], **large)
        job = self.actor(across(ACTOR, "cores(53) && places(7,8)", hosts="one,two"), **large)
        self.assertIn("can now offer 53", job.ask("reinvade cores(54)"))
        self.finish(job)
        self.finish(local)

    def test_a_rank_that_dies_ends_the_job_and_frees_every_core(self) -> None:
        job = self.actor(across(ACTOR, "cores(6)"))
        self.assertEqual(held(), [2, 2, 2])
        rank = int(job.do("at 1 pid"))
        job.tell("follow cores(6)")
        os.kill(rank, signal.SIGKILL)
        self.assertNotEqual(job.process.wait(10), 0)
        self.eventually(held, [0, 0, 0])
