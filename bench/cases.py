#!/usr/bin/env python3
"""Time whole runs of `warpvet prove` on the test cases, one process at a time.

A first run of each file is not counted, since it may build precompiled headers.
Memory is the peak of the largest process: warpvet, clang or the solver.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent


class Sample(NamedTuple):
    seconds: float
    megabytes: float
    status: int


def measure(warpvet: Path, case: Path, scratch: str) -> Sample:
    command = [str(warpvet), "prove", str(case), "--no-cache"]
    start = time.perf_counter()
    child = subprocess.Popen(command, cwd=scratch, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    return Sample(time.perf_counter() - start, usage.ru_maxrss / 1024, child.returncode)


def summarize(samples: list[Sample]) -> str:
    seconds = statistics.median(sample.seconds for sample in samples)
    megabytes = max(sample.megabytes for sample in samples)
    return f"median {seconds:6.3f} s, peak {megabytes:4.0f} MB"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    cases = ROOT / "crates/warpvet/tests/cases"
    parser.add_argument(
        "folders", nargs="*", type=Path, default=[cases / "kernels", cases / "modern"]
    )
    parser.add_argument("--warpvet", type=Path, default=ROOT / "target/release/warpvet")
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each file")
    options = parser.parse_args()

    warpvet = options.warpvet.resolve()
    statuses = set()
    with tempfile.TemporaryDirectory() as scratch:
        for folder in options.folders:
            files = sorted(folder.resolve().glob("*.c[ul]"))
            if not files or options.runs < 1:
                parser.error(f"nothing to time in {folder}")
            everything = []
            for case in files:
                samples = [measure(warpvet, case, scratch) for _ in range(options.runs + 1)][1:]
                print(f"{case.name:34} exit {samples[0].status}, {summarize(samples)}", flush=True)
                everything += samples
            print(f"{folder.name}, {len(files)} files: {summarize(everything)}\n")
            statuses |= {sample.status for sample in everything}
    return 0 if statuses <= {0, 1, 3} else 1


if __name__ == "__main__":
    sys.exit(main())
