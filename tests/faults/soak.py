"""Kills and stops `claims run` and the manager while teams take turns and idle cores are lent.

After each fault, every thread must be seen to run untraced, and the manager must name no process
that has ended. The seed fixes the commands, faults and delays, but not how they interleave.
"""

import argparse
import random
import re
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from machine import CORES, Command, Machine

COMMANDS = 3
MOST_MACHINES_OF_TEAMS = 6
LOOK_SECONDS = 0.02
# Long enough for a turn to end, and on some draws for a fault to meet a command as it starts.
LONGEST_DELAY = 0.06
# Cores are lent after a second of idleness.
LOAN_SECONDS = 1.5
# Until something counts as stuck. A pause lasts a second at most, but the machine may be loaded.
PATIENCE, PLANTED_PATIENCE = 20, 1.5
# The complaint that each planted fault must draw.
PLANTS = {"paused": "paused or traced|stays a tracer", "held": "the claim of"}
TRACED = re.compile(r"^TracerPid:\s+[1-9]", re.MULTILINE)


class Violation(Exception):
    pass


def comes_true(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(LOOK_SECONDS)
    return True


class Soak:
    """The faults on one machine. Its commands are mostly teams, or mostly reservations."""

    def __init__(self, options, number, folder):
        self.options, self.counts = options, Counter()
        self.random = random.Random(f"{options.seed}/{number}")
        # More machines full of teams would leave each too little CPU time to be paused.
        self.lends = number % 2 == 1 or number >= 2 * MOST_MACHINES_OF_TEAMS
        self.machine = Machine(options.build, folder)
        self.doing = "the start"
        if options.plant == "paused":
            self.machine.command_env["LD_PRELOAD"] = options.build / "tests/faults/libplanted.so"

    def require(self, condition, complaint):
        expected = self.options.plant and re.search(PLANTS[self.options.plant], complaint)
        if not comes_true(condition, PLANTED_PATIENCE if expected else PATIENCE):
            raise Violation(f"{complaint} after {self.doing}")

    def require_running(self, commands):
        """They need not all run at the same moment, as they may be taking turns."""
        for command in commands:
            paused = command.paused_threads()

            def has_run(paused=paused, command=command):
                paused &= command.paused_threads() if paused else paused
                return not paused

            self.require(has_run, f"threads of {command} stay paused or traced")

    def add_commands(self):
        commands, draw = self.machine.commands, self.random
        for command in [c for c in commands if c.run.poll() is not None]:
            # A command that has yet to get its cores may fail for want of a manager.
            if command.has_started() or not command.lost_manager:
                command.errors.seek(0)
                raise Violation(
                    f"{command} ended with {command.run.returncode} after {self.doing}: "
                    + command.errors.read()
                )
            commands.remove(command)
            command.close()
        while len(commands) < COMMANDS:
            if draw.random() < (0.95 if self.lends else 0.1):
                threads, cores = draw.choice([*7 * [0], 1]), draw.randint(1, CORES)
            else:
                threads, cores = draw.choice([1, *6 * [CORES], CORES + 1]), 0
            commands.append(Command(self.machine, threads, cores))

    def await_moment(self):
        if self.random.random() < 0.3:
            if self.lends:
                comes_true(self.machine.has_loan, LOAN_SECONDS)
            else:
                comes_true(self.machine.has_pause, LOAN_SECONDS / 3)
        time.sleep(self.random.uniform(0, LONGEST_DELAY))

    def kill_run(self, victim):
        self.machine.commands.remove(victim)
        try:
            if self.options.plant != "held":
                victim.run.kill()
                victim.run.wait()
            self.require_running([victim])
            self.require(self.machine.knows_only_its_commands, f"the claim of {victim} stays")
        finally:
            victim.close()

    def stop_run(self, victim):
        victim.run.send_signal(signal.SIGSTOP)
        self.require_running([c for c in self.machine.commands if c is not victim])
        time.sleep(self.random.uniform(0, LONGEST_DELAY))
        victim.run.send_signal(signal.SIGCONT)

    def press_ctrl_z(self, victim):
        victim.signal_group(signal.SIGTSTP)
        self.require(
            lambda: victim.run.poll() is not None or victim.is_stopped(), f"{victim} does not stop"
        )
        self.require(lambda: not victim.paused_threads(TRACED), f"{victim} stays a tracer")
        self.require_running([c for c in self.machine.commands if c is not victim])
        victim.signal_group(signal.SIGCONT)

    def kill_manager(self, _):
        for command in self.machine.commands:
            command.lost_manager = True
        self.machine.manager.kill()
        self.machine.manager.wait()
        self.require_running(self.machine.commands)
        self.machine.start_manager()
        self.require(self.machine.knows_only_its_commands, "the successor does not recover")

    def stop_manager(self, _):
        self.machine.manager.send_signal(signal.SIGSTOP)
        self.require_running(self.machine.commands)
        self.machine.manager.send_signal(signal.SIGCONT)

    def add_fault(self):
        self.add_commands()
        self.await_moment()
        faults = [self.kill_run, self.stop_run, self.press_ctrl_z]
        faults += [self.kill_manager, self.stop_manager]
        (fault,) = self.random.choices(faults, [12, 8, 8, 8, 1])
        victim = self.random.choice(self.machine.commands)
        self.doing = f"fault {self.counts['faults'] + 1}, {fault.__name__}"
        self.counts.update(
            {
                "faults": 1,
                fault.__name__: 1,
                "during a pause": int(self.machine.has_pause()),
                "during a loan": int(self.machine.has_loan()),
            }
        )
        fault(victim)
        self.require_running(self.machine.commands)

    def run(self, goes_on):
        self.machine.start_manager()
        try:
            self.require(self.machine.is_free, "no manager answers")
            while goes_on():
                self.add_fault()
            self.machine.close_commands()
            self.require(self.machine.is_free, "cores stay held")
        finally:
            self.machine.close()


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("build", type=lambda text: Path(text).resolve())
    add("--faults", type=int, default=24, help="at least so many, and one in a pause and a loan")
    add("--seed", type=int, default=1)
    add("--machines", type=int, default=24, help="how many at a time; at least 2")
    add(
        "--plant",
        choices=PLANTS,
        help="succeed only if the soak notices threads that are never released, or a claim that "
        "outlasts its fault",
    )
    return parser.parse_args()


def main():
    options = parse_options()
    over = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: over.set())
    began = time.monotonic()

    def totals():
        return sum((soak.counts.copy() for soak in soaks), Counter())

    def has_met_both():
        return totals()["during a pause"] > 0 and totals()["during a loan"] > 0

    def goes_on():
        may_linger = time.monotonic() - began < 3 * PATIENCE
        wants_more = options.plant or not has_met_both()
        return not over.is_set() and (
            totals()["faults"] < options.faults or (may_linger and wants_more)
        )

    def run(soak):
        try:
            return soak.run(goes_on)
        except Violation as violation:
            over.set()
            return f"machine {soaks.index(soak)}: {violation}"
        except BaseException:
            over.set()
            raise

    with tempfile.TemporaryDirectory() as top, ThreadPoolExecutor(options.machines) as pool:
        soaks = [Soak(options, i, tempfile.mkdtemp(dir=top)) for i in range(options.machines)]
        try:
            violations = [text for text in pool.map(run, soaks) if text]
        finally:
            over.set()
    counts = ", ".join(f"{count} {name}" for name, count in sorted(totals().items()))
    print(f"seed {options.seed}, {time.monotonic() - began:.0f} s: {counts}", *violations, sep="\n")
    if options.plant:
        sign = PLANTS[options.plant]
        return 0 if any(re.search(sign, text) for text in violations) else "it went unnoticed"
    if not violations and not has_met_both():
        return "no fault met a pause, or none met a loan"
    return 1 if violations or totals()["faults"] < options.faults else 0


if __name__ == "__main__":
    sys.exit(main())
