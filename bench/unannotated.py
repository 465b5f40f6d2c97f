#!/usr/bin/env python3
"""Say how far `warpvet prove` gets on code that has no contracts.

The arguments are passed on to it: files, folders, `-p compile_commands.json`, `--timeout` and so on.
A kernel that several files include counts once.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

BINARY = Path(__file__).resolve().parent.parent / "target/release/warpvet"
DECIDED = ("proved", "waived", "conditional", "failed")
COMMONEST = 12


def prove(warpvet: Path, arguments: list[str], report: Path) -> None:
    with tempfile.TemporaryDirectory() as witnesses:
        command = [str(warpvet), "prove", "--no-cache", "--format", "json", "--output", str(report)]
        subprocess.run([*command, "--witness-dir", witnesses, *arguments], check=False)


def print_shares(title: str, counts: Counter[str], total: int) -> None:
    print(f"\n{title}")
    for name, count in counts.most_common(COMMONEST):
        print(f"{count:6} {count / total:5.0%}  {name}")


def summarize(report: dict[str, Any]) -> None:
    kernels = report["kernels"]
    total = len(kernels)
    decided = sum(kernel["status"] in DECIDED for kernel in kernels)
    seconds = [kernel["seconds"] for kernel in kernels]
    print(f"{total} kernels, of which {decided} ({decided / total:.0%}) are decided")
    print(f"seconds for one: median {statistics.median(seconds):.2f}, most {max(seconds):.2f}")
    print_shares("verdict", Counter(kernel["status"] for kernel in kernels), total)
    print_shares("level", Counter(str(kernel["level"]) for kernel in kernels), total)
    for verdict in ("failed", "unproved"):
        own = (kernel["checks"] for kernel in kernels if kernel["status"] == verdict)
        kinds = Counter(kind for checks in own for kind in checks if checks[kind].get(verdict))
        print_shares(f"{verdict} kernels, by kind of check", kinds, total)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--warpvet", type=Path, default=BINARY)
    parser.add_argument("--report", type=Path, help="keep the JSON report here, or only read it")
    options, arguments = parser.parse_known_args()
    if not arguments and not options.report:
        parser.error("name some files or folders")
    with tempfile.TemporaryDirectory() as scratch:
        path = options.report or Path(scratch, "report.json")
        if arguments:
            path.unlink(missing_ok=True)
            prove(options.warpvet, arguments, path)
        report = json.loads(path.read_text()) if path.exists() else {}
    if not report.get("kernels"):
        print("no kernel was checked", file=sys.stderr)
        return 1
    summarize(report)
    return 0


if __name__ == "__main__":
    sys.exit(main())
