"""usage: examples.py SAXPY GAUSS. Both give the MetaMP paper's numbers in every distribution."""

import os
import subprocess
import sys

Matrix = list[list[float]]

# As printed in Otto, "Distribution Independent Programming and the Saxpy" (1991).
SAXPY = "-4.101 -5.756 -4.779 -5.273 2.959 5.705 -1.352"
FIRST_COLUMN = """
-5.726 -3.622 4.902 -4.336 -7.347 -4.286 -0.158
0.000 5.197 -6.811 2.536 1.737 5.046 1.999
0.000 -6.869 -4.992 -5.128 3.489 3.931 2.424
0.000 4.289 9.978 0.633 -4.685 -3.022 2.071
0.000 1.120 3.656 3.023 3.488 -4.400 -7.058
0.000 6.620 -5.889 5.287 8.449 8.649 -6.541
0.000 -5.260 9.240 -5.972 -8.503 0.687 2.273
0.000 4.386 -6.163 -4.967 5.471 -1.784 4.011
0.000 7.737 -7.729 9.439 7.234 12.190 1.844
"""
ORIGINAL = """
-5.726 -3.622 4.902 -4.336 -7.347 -4.286 -0.158
-0.797 4.693 -6.129 1.932 0.714 4.449 1.977
0.320 -6.667 -5.266 -4.886 3.900 4.171 2.433
3.902 6.757 6.638 3.588 0.322 -0.101 2.179
3.090 3.075 1.011 5.363 7.453 -2.087 -6.973
-7.894 1.627 0.869 -0.691 -1.680 2.740 -6.759
7.034 -0.811 3.218 -0.646 0.522 5.952 2.467
-3.578 2.123 -3.100 -7.676 0.880 -4.462 3.912
-6.797 3.438 -1.910 4.292 -1.487 7.102 1.656
"""
MACHINE = {"CLAIMS_TOPOLOGY": "package:6 [numa] core:1 pu:1", "CLAIMS_MANAGER": "private"}


def parse(text: str) -> Matrix:
    lines = [line for line in text.splitlines() if line and not line.startswith("#")]
    return [[float(word) for word in line.split()] for line in lines]


def eliminated(rows: Matrix) -> Matrix:
    for k in range(len(rows[0])):
        best = max(range(k, len(rows)), key=lambda i: abs(rows[i][k]))
        rows[k], rows[best] = rows[best], rows[k]
        for i in range(k + 1, len(rows)):
            factor = rows[i][k] / rows[k][k]
            rows[i] = [a - factor * b for a, b in zip(rows[i], rows[k], strict=True)]
    return [[round(value, 3) for value in row] for row in rows]


def check(program: str, places: list[int], expected: Matrix) -> None:
    for distribution in ("rows", "columns", "tiles", "cyclic"):
        output = subprocess.check_output(
            [program, distribution], env={**os.environ, **MACHINE}, text=True
        )
        seen = [int(line.split()[-1]) for line in output.splitlines() if "places:" in line]
        assert (seen, parse(output)) == (places, expected), f"{distribution}:\n{output}"


def check_choices(gauss: str) -> None:
    """Each block size and way of broadcasting is used when pinned, and changes no bit."""
    outputs = set()
    for distribution, block, way in (
        ("rows", 1, "push"),
        ("tiles", 2, "pull"),
        ("cyclic", 4, "push"),
    ):
        pins = {"CLAIMS_CHOICES": f"gauss.block={block} view.broadcast={way}"}
        env = {**os.environ, **MACHINE, **pins, "CLAIMS_LIST_CHOICES": "1"}
        run = subprocess.run(
            [gauss, distribution, "23"], env=env, text=True, capture_output=True, check=True
        )
        assert {line.split("=")[1] for line in run.stderr.split()} == {str(block), way}, run.stderr
        outputs.add(run.stdout)
    assert len(outputs) == 1 and "nan" not in min(outputs), outputs


if __name__ == "__main__":
    check(sys.argv[1], [4, 3], parse(SAXPY))
    check(sys.argv[2], [4, 6, 2], parse(FIRST_COLUMN) + eliminated(parse(ORIGINAL)))
    check_choices(sys.argv[2])
