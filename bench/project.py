#!/usr/bin/env python3
"""Time `warpvet prove` on a generated project: from nothing, unchanged, and after one edit.

Its kernels are the proved test cases, each under another name and with a statement of its own.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KERNEL = re.compile(r"(__(?:global__|kernel)\s+void\s+)(\w+)(\([^{]*\{)")


def generate(folder: Path, count: int) -> list[Path]:
    cases = sorted((ROOT / "crates/warpvet/tests/cases/kernels").glob("*.ok.c[ul]"))
    cases = [case for case in cases if len(KERNEL.findall(case.read_text())) == 1]
    paths = []
    for index in range(count):
        case = cases[index % len(cases)]
        own = rf"\g<1>\g<2>_{index}\g<3> volatile int tag = {index}; tag += 1;"
        paths.append(folder / f"part{index // 100}" / f"k{index}{case.suffix}")
        paths[-1].parent.mkdir(exist_ok=True)
        paths[-1].write_text(KERNEL.sub(own, case.read_text()))
    return paths


def measure(title: str, warpvet: Path, folder: Path) -> bool:
    command = [str(warpvet), "prove", ".", "--cache-dir", ".cache", "--output", ".report"]
    start = time.perf_counter()
    child = subprocess.Popen(command, cwd=folder)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    seconds, result = time.perf_counter() - start, (folder / ".report").read_text().splitlines()[-1]
    print(f"{title:14} {seconds:7.2f} s {usage.ru_maxrss / 1024:5.0f} MB  {result}", flush=True)
    return child.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warpvet", type=Path, default=ROOT / "target/release/warpvet")
    parser.add_argument("--kernels", type=int, default=1000, help="one to a file")
    options = parser.parse_args()
    warpvet = options.warpvet.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        edited = generate(folder, options.kernels)[0]
        passed = [measure(title, warpvet, folder) for title in ("first run", "unchanged")]
        edited.write_text("// An edit.\n" + edited.read_text())
        passed.append(measure("after one edit", warpvet, folder))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
