#!/usr/bin/env python3
"""Time whole OpenCL programs under `warpvet run --on sim` and under Oclgrind, with every check on.

The programs are in bench/opencl, and each checks its own answer. It needs cc, the OpenCL headers
and loader, and oclgrind. Oclgrind takes about a minute of CPU time for each program.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "bench/opencl"
OCLGRIND = ["oclgrind", "--data-races", "--uninitialized"]
MB = 1e6


@dataclass
class Run:
    wall: float
    cpu: float
    # Of the largest process, and of the program's buffers on the device.
    peak_bytes: int
    buffer_bytes: int

    def memory(self) -> str:
        return f"{self.buffer_bytes / MB:.0f} / {self.peak_bytes / MB:.0f}"

    def is_within_memory(self) -> bool:
        return self.peak_bytes <= 4 * self.buffer_bytes + 200 * MB


def measure(command: list[str]) -> Run:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    # Oclgrind's findings do not change its exit status. Each names an "Entity".
    if child.returncode != 0 or "entity:" in text.lower():
        sys.exit(f"{' '.join(command)} is not clean:\n{text[:2000]}")
    buffers = next(line for line in text.splitlines() if line.startswith("buffers "))
    cpu = usage.ru_utime + usage.ru_stime
    return Run(wall, cpu, usage.ru_maxrss * 1024, int(buffers.split()[1]))


def oclgrind(program: Path, kept: Path | None) -> Run:
    known = json.loads(kept.read_text()) if kept and kept.exists() else {}
    if program.name not in known:
        known[program.name] = asdict(measure([*OCLGRIND, str(program)]))
        if kept:
            kept.write_text(json.dumps(known, indent=1))
    return Run(**known[program.name])


def typical(commands: list[list[str]]) -> Run:
    runs = [measure(command) for command in commands]
    wall = statistics.median(run.wall for run in runs)
    cpu = statistics.median(run.cpu for run in runs)
    return Run(wall, cpu, max(run.peak_bytes for run in runs), runs[0].buffer_bytes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the programs to run (default: all)")
    parser.add_argument("--warpvet", type=Path, default=ROOT / "target/release/warpvet")
    parser.add_argument("--keep", type=Path, help="a file that keeps Oclgrind's times for reuse")
    parser.add_argument("--repeat", type=int, default=5, help="warpvet's runs, for the median")
    parser.add_argument("--cpu", action="store_true", help="compare CPU time, on a busy machine")
    options = parser.parse_args()
    warpvet = [str(options.warpvet.resolve()), "run", "--on", "sim", "--"]
    print("| program | Oclgrind, s | warpvet, s | ratio | cached | memory, MB | at 10× size |")
    print("|---" * 7 + "|")
    ratios, cached_ratios, fits = [], [], True
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names or sorted(path.stem for path in PROGRAMS.glob("*.c")):
            program = Path(scratch) / name
            source = PROGRAMS / f"{name}.c"
            subprocess.run(["cc", "-O2", source, "-o", program, "-lOpenCL", "-lm"], check=True)
            slow = oclgrind(program, options.keep)
            command, repeats = [*warpvet, str(program)], range(options.repeat)
            fresh = typical([[*command, "1", uuid.uuid4().hex] for _ in repeats])
            large = measure([*command, "10"])
            cached = typical([command for _ in repeats])
            fits &= fresh.is_within_memory() and large.is_within_memory()
            times = [run.cpu if options.cpu else run.wall for run in (slow, fresh, cached)]
            ratios.append(times[0] / times[1])
            cached_ratios.append(times[0] / times[2])
            cells = [name, f"{times[0]:.1f}", f"{times[1]:.2f}", f"{ratios[-1]:.0f}×"]
            cells += [f"{cached_ratios[-1]:.0f}×", fresh.memory(), large.memory()]
            print(f"| {' | '.join(cells)} |", flush=True)
    mean, cached_mean = map(statistics.geometric_mean, (ratios, cached_ratios))
    print(f"| geometric mean | | | {mean:.0f}× | {cached_mean:.0f}× | | |")
    print(f"\nPeak memory is {'' if fits else 'NOT '}within 4 times the buffers plus 200 MB.")
    return 0 if fits and mean >= 50 else 1


if __name__ == "__main__":
    sys.exit(main())
