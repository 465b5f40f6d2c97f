"""How much slower programs' kernels run under `warpvet run` and under compute-sanitizer.

Each program prints a line `RESULT NAME STATE MILLISECONDS` for each thing that it times. STATE is
`ok` or a checksum, and must be the same under every tool. With no program, the project's
workloads are built and timed. It needs a GPU and nvcc.
"""

import argparse
import shlex
import statistics
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS = ROOT / "crates/warpvet/tests/gpu/workloads.cu"
SANITIZERS = ["memcheck", "racecheck", "initcheck", "synccheck"]
# It measures the cost of a launch, not of guards, so it is no part of the mean.
LAUNCHES = "launches"

Results = dict[str, tuple[str, float]]


def measure(tool: list[str], programs: list[str], timeout: float) -> Results:
    results: Results = {}
    for program in programs:
        command = ["timeout", str(timeout), *tool, *shlex.split(program)]
        done = subprocess.run(command, check=False, capture_output=True, text=True)
        if done.returncode != 0:
            print(f"{shlex.join(command)} exited with {done.returncode}:\n{done.stderr[-2000:]}")
        for words in map(str.split, done.stdout.splitlines()):
            if words[:1] == ["RESULT"]:
                results[words[1]] = (words[2], float(words[3]))
    return results


def print_table(native: Results, columns: dict[str, Results]) -> None:
    def cell(name: str, results: Results) -> str:
        if name not in results:
            return "no result"
        differs = "" if results[name][0] == native[name][0] else ", differs"
        return f"{results[name][1] / native[name][1]:.2f}{differs}"

    def mean(results: Results) -> str:
        names = [name for name in native if name != LAUNCHES]
        if any(name not in results for name in names):
            return ""
        return f"{statistics.geometric_mean(results[n][1] / native[n][1] for n in names):.2f}"

    rows = [["", "native ms", *columns], ["---"] * (2 + len(columns))]
    for name, (_, milliseconds) in native.items():
        rows.append([name, f"{milliseconds:.3f}", *(cell(name, it) for it in columns.values())])
    rows.append(["geometric mean", "", *map(mean, columns.values())])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", help="a command line each")
    parser.add_argument("--warpvet", default=str(ROOT / "target/release/warpvet"))
    parser.add_argument("--sanitizers", nargs="*", choices=SANITIZERS, default=SANITIZERS)
    parser.add_argument("--timeout", type=float, default=300, help="seconds for each run")
    options = parser.parse_args()
    run = [options.warpvet, "run"]
    tools = {"all checks": run, "bounds only": [*run, "--checks", "out-of-bounds,misaligned"]}
    tools |= {name: ["compute-sanitizer", "--tool", name] for name in options.sanitizers}
    with tempfile.TemporaryDirectory() as scratch:
        programs = options.programs
        if not programs:
            build = ["nvcc", "-O2", "-arch=native", "-lineinfo", str(WORKLOADS)]
            subprocess.run([*build, "-o", f"{scratch}/workloads"], check=True)
            programs = [f"{scratch}/workloads all"]
        native = measure([], programs, options.timeout)
        columns = {name: measure(tool, programs, options.timeout) for name, tool in tools.items()}
    print_table(native, columns)


if __name__ == "__main__":
    main()
