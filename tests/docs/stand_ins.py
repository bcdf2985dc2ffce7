"""Where the test departs from what the manual says, and why. Each entry must be in use."""

# Commands that start like this are only checked for their syntax.
NOT_RUN = {
    "scripts/": "installs packages, and builds or tests the whole tree",
    "meson setup build": "builds the whole tree",
    "meson configure build": "would change the build that is under test",
    "meson install -C build": "the install suite does that",
    "build-bench/": "a benchmark, which takes minutes",
    "pip install ": "tests/python/wheel does that",
    "python3 -m venv ": "tests/python/wheel does that",
    "sudo ": "would change this machine",
    "claims run --lend ": "it needs a program of the reader; tests/interop runs it on its own",
}

# Text in a command, with what takes its place.
REPLACED = {
    "--hosts a,b,c": ("--hosts localhost", "there is one host here; tests/hosts makes three"),
    "/run/claims/": ("$HOME/", "a manager there would serve this machine's other programs"),
    "CLAIMS_TOPOLOGY=": (
        "CLAIMS_MANAGER=private CLAIMS_TOPOLOGY=",
        "another test may be simulating the same machine",
    ),
}


def is_run(command: str) -> bool:
    return not command.startswith(tuple(NOT_RUN))


def as_run(command: str) -> str:
    for text, (replacement, _) in REPLACED.items():
        command = command.replace(text, replacement)
    return command
