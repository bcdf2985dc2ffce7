"""usage: beside.py VISITOR plain|claims COMMAND...

Runs COMMAND while a one-core program comes and goes, and reports the time until both have ended.
"""

import subprocess
import sys
import time

VISITS = 4
VISIT_MS = 250


def main(visitor: str, kind: str, *command: str) -> None:
    start = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as job:
        for _ in range(VISITS):
            time.sleep(VISIT_MS / 1000)
            subprocess.run([visitor, kind, str(VISIT_MS)], check=True)
        printed = job.communicate()[0]
    if job.returncode != 0:
        sys.exit(f"{command[0]} failed")
    print("cost", time.monotonic() - start)
    print(*(line for line in printed.splitlines() if not line.startswith("cost")), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
