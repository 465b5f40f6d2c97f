#!/usr/bin/env python3
"""Runs `warpvet prove` on a folder of kernels in GPUVerify's format.

Line 1 of each file is the expected verdict, and line 2 is GPUVerify's command line.
The headers in gpuverify/ give meaning to its annotations.
"""

import argparse
import dataclasses
import json
import math
import os
import re
import shlex
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HEADERS = Path(__file__).resolve().parent / "gpuverify"
BINARY = Path(__file__).resolve().parent.parent / "target/release/warpvet"
PRELUDES = {".cu": "cuda_prelude.h", ".cl": "opencl_prelude.h"}
# Headers that not every file can afford or accept, with the text that calls for each.
ON_DEMAND = {
    "cuda_groups.h": r"\bcooperative_groups\b",
    "cuda_device_shared.h": r"\b__device__\s+__shared__\b",
}
NUMBER = r"(?:unsigned\s+)?(?:bool|u?(?:char|short|int|long|float|double)[234]?)\b"
PARAMETER = rf"\s*(?:const\s+)?{NUMBER}(?:\s+\w+)?\s*"
PROTOTYPE = re.compile(rf"__device__\s+({NUMBER})\s+(\w+)\s*\(((?:{PARAMETER},?)*)\)\s*;")
# Intrinsics and math functions, which a file may declare again.
IN_TOOLKIT = re.compile(rf"__\w+|f?(min|max|abs|rsqrt|{'|'.join(dir(math))})f?")
PASS, MUST_FAIL = "pass", "xfail:not_all_verified"
# These options weaken what GPUVerify checks, and warpvet has nothing like them.
WEAKER = ("--warp-sync", "--only-intra-group", "--only-log", "--kernel-args")
# A run is stopped once it has taken this many times its limit for one kernel.
PATIENCE = 4


class HeaderError(Exception):
    """A file's first two lines do not describe a launch."""


@dataclasses.dataclass(frozen=True)
class Case:
    path: Path
    name: str
    expected: str
    options: dict[str, str]
    compiler_flags: list[str]
    headers: list[str]


@dataclasses.dataclass(frozen=True)
class Result:
    name: str
    verdict: str
    seconds: float = 0.0
    megabytes: float = 0.0
    # The class of a miss, and its first message.
    cause: str = ""
    reason: str = ""


def read_source(path: Path, seen: set[Path]) -> str:
    """A file's text, and then that of the headers which it includes from beside it."""
    if path.resolve() in seen or not path.is_file():
        return ""
    seen.add(path.resolve())
    text = path.read_bytes().removeprefix(b"\xef\xbb\xbf").decode("latin-1")
    included = re.findall(r'^\s*#\s*include\s*"([^"]+)"', text, re.MULTILINE)
    return "\n".join([text, *(read_source(path.parent / name, seen) for name in included)])


def bodiless_functions(text: str) -> list[str]:
    """The device functions of numbers alone that are declared and never defined.

    GPUVerify takes each to give any value and have no effect, and so does its GV_BODILESS.
    """
    found = {
        name: f"GV_BODILESS({result}, {name}, {parameters})"
        for result, name, parameters in PROTOTYPE.findall(text)
        if not IN_TOOLKIT.fullmatch(name)
        and not re.search(rf"\w\s+{name}\s*\([^()]*\)\s*\{{", text)
    }
    return [" ".join(definition.split()) for definition in found.values()]


def read_case(path: Path, name: str) -> Case:
    text = read_source(path, set())
    first, second, *_ = [*text.splitlines(), "", ""]
    # What follows a second `//` is commented out.
    words = re.sub(r"(?<=[\[,])\s+", "", [*second.split("//"), ""][1]).split()
    options = dict(word.partition("=")[::2] for word in words if word.startswith("--"))
    flags = [word for word in words if word.startswith("-D")]
    flags += [f"-I{path.parent / word[2:]}" for word in words if word.startswith("-I")]
    if bodiless := bodiless_functions(text):
        flags.append("-DGV_BODILESS_FUNCTIONS=" + " ".join(bodiless))
    expected = first.strip("/ \t").lower()
    headers = [header for header, sign in ON_DEMAND.items() if re.search(sign, text)]
    return Case(path, name, expected, options, flags, [*headers, PRELUDES[path.suffix]])


def find_cases(folder: Path, pattern: re.Pattern[str]) -> list[Case]:
    cases = []
    for path in sorted(folder.rglob("*.c[ul]")):
        name = path.relative_to(folder)
        left_out = any(part.startswith("_") for part in name.parts)
        if path.is_file() and not left_out and pattern.search(str(name)):
            cases.append(read_case(path, str(name)))
    return cases


def sizes(case: Case, *names: str) -> list[int] | None:
    for name in names:
        if text := case.options.get(name):
            if not re.fullmatch(r"\[?[1-9]\d*(,[1-9]\d*){0,2}\]?", text):
                raise HeaderError(f"{name}={text} is not one to three sizes")
            return [*map(int, text.strip("[]").split(",")), 1, 1][:3]
    return None


def launch(case: Case) -> tuple[list[int], list[int]]:
    block = sizes(case, "--blockDim", "--local_size")
    grid = sizes(case, "--gridDim", "--num_groups")
    total = sizes(case, "--global_size")
    if block and total and not grid:
        if any(items % size for items, size in zip(total, block, strict=True)):
            raise HeaderError("--local_size does not divide --global_size")
        grid = [items // size for items, size in zip(total, block, strict=True)]
    if not block or not grid:
        raise HeaderError("line 2 gives no launch")
    if "--global_offset" in case.options:
        raise HeaderError("--global_offset has no counterpart")
    return block, grid


def checks(case: Case) -> list[str]:
    kinds = ["data-race", "barrier-divergence"]
    if "--only-divergence" in case.options:
        kinds.remove("data-race")
    if "--no-benign-tolerance" in case.options:
        kinds.append("same-value-race")
    if "--check-array-bounds" in case.options:
        kinds.append("out-of-bounds")
    if case.expected == MUST_FAIL:
        kinds.append("assertion")
    return kinds


def command(case: Case, kinds: list[str], settings: argparse.Namespace) -> list[str]:
    block, grid = (",".join(map(str, shape)) for shape in launch(case))
    return [
        *(
            str(settings.warpvet),
            "prove",
            str(case.path),
            "--no-cache",
            "--checks",
            ",".join(kinds),
        ),
        *("--block", block, "--grid", grid, "--timeout", str(settings.timeout)),
        *("--format", "json", *settings.flag, "--", *case.compiler_flags),
        *(word for header in case.headers for word in ("-include", str(HEADERS / header))),
    ]


def interpret(status: int, report: str, errors: str) -> tuple[str, str, str]:
    """The verdict of a finished run, its class and its message."""
    if status not in (0, 1, 3):
        lines = errors.strip().splitlines() or [f"exit status {status}"]
        specific = [line for line in lines if re.search(r"\d: .*error|panicked", line)]
        return "error", "refused" if status == 2 else "crashed", (specific or lines)[0]
    parsed = json.loads(report)
    verdict = parsed["status"]
    for finding in parsed["findings"]:
        if finding["verdict"] == verdict:
            line = (finding.get("location") or {}).get("line", "?")
            return verdict, finding["kind"], f"line {line}: {finding['message']}"
    return verdict, "", ""


def run(name: str, words: list[str], limit: float) -> Result:
    with tempfile.TemporaryFile() as report, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        child = subprocess.Popen(words, stdout=report, stderr=errors, process_group=0)
        timer = threading.Timer(limit, os.killpg, (child.pid, signal.SIGKILL))
        timer.start()
        # Unlike Popen.wait, this gives the peak memory of the child and its own children.
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        timer.cancel()
        child.returncode = os.waitstatus_to_exitcode(status)
        report.seek(0)
        errors.seek(0)
        texts = [stream.read().decode(errors="replace") for stream in (report, errors)]
    if seconds >= limit:
        verdict, cause, reason = "error", "stopped", f"still running after {limit} s"
    else:
        verdict, cause, reason = interpret(child.returncode, *texts)
    reason = " ".join(reason.split())
    return Result(name, verdict, seconds, usage.ru_maxrss / 1024, cause, reason)


def measure(case: Case, settings: argparse.Namespace) -> Result:
    limit = PATIENCE * settings.timeout
    try:
        result = run(case.name, command(case, checks(case), settings), limit)
    except HeaderError as error:
        return Result(case.name, "error", cause="header", reason=str(error))
    if case.expected == MUST_FAIL and result.verdict == "proved":
        # GPUVerify always checks for null and unset values, which are other kinds here.
        kinds = [*checks(case), "out-of-bounds", "uninitialized"]
        wider = run(case.name, command(case, kinds, settings), limit)
        result = wider if wider.verdict == "failed" else result
    weaker = [option for option in WEAKER if option in case.options]
    if weaker and case.expected == PASS and result.verdict != "proved":
        return dataclasses.replace(result, cause=f"{result.cause}, needs {weaker[0]}")
    return result


def summarize(cases: list[Case], results: list[Result], must_fail: bool) -> str:
    misses = defaultdict(list)
    proved = 0
    for case, result in zip(cases, results, strict=True):
        if case.expected == MUST_FAIL and result.verdict == "proved":
            misses["proved, but meant to fail"].append(result.name)
        elif result.verdict == "error" or (case.expected == PASS and result.verdict != "proved"):
            misses[f"{result.verdict}: {result.cause}"].append(result.name)
        proved += result.verdict == "proved"
    lines = []
    for cause, names in sorted(misses.items(), key=lambda miss: -len(miss[1])):
        lines += [f"{len(names)} {cause}", *(f"    {name}" for name in names)]
    lines.append(f"proved {proved} of {len(results)} ({proved / len(results):.1%})")
    if must_fail:
        lines.append(f"failed {sum(result.verdict == 'failed' for result in results)}")
    median = statistics.median(result.seconds for result in results)
    lines.append(f"median {median:.3f} s for the whole process")
    lines.append(f"peak {max(result.megabytes for result in results):.0f} MB")
    return "\n".join(lines)


def folder_parser(description: str | None, timeout: int) -> argparse.ArgumentParser:
    """The arguments of every script that runs a folder of GPUVerify's kernels."""
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("folder", type=Path, help="names in it that start with _ are left out")
    add("--only", type=re.compile, default="", metavar="REGEX", help="paths to run")
    add("--jobs", "-j", type=int, default=1, help="more than 1 distorts the times")
    add("--warpvet", type=Path, default=BINARY, help="the binary to run")
    add("--timeout", type=int, default=timeout, metavar="SECONDS", help="for each kernel")
    return parser


def parse_settings() -> argparse.Namespace:
    parser = folder_parser(__doc__, timeout=30)
    add = parser.add_argument
    add("--every", type=int, default=1, metavar="N", help="run every Nth file")
    add("--must-fail", action="store_true", help="run only the files that must not verify")
    add("--flag", action="append", default=[], help="for warpvet, as in --flag=--no-infer")
    add("--json", type=Path, metavar="FILE", help="also save the results here")
    add("--commands", action="store_true", help="print the commands, and run nothing")
    settings = parser.parse_args()
    if min(settings.every, settings.jobs, settings.timeout) < 1:
        parser.error("--every, --jobs and --timeout must be at least 1")
    if not settings.commands and not settings.warpvet.is_file():
        parser.error(f"{settings.warpvet} does not exist; build it, or give --warpvet")
    settings.warpvet = settings.warpvet.absolute()
    return settings


def print_commands(cases: list[Case], settings: argparse.Namespace) -> None:
    for case in cases:
        try:
            print(shlex.join(command(case, checks(case), settings)))
        except HeaderError as error:
            print(f"{case.name}: {error}", file=sys.stderr)


def main() -> int:
    settings = parse_settings()
    wanted = [MUST_FAIL] if settings.must_fail else [PASS, MUST_FAIL]
    found = find_cases(settings.folder, settings.only)
    cases = [case for case in found if case.expected in wanted][:: settings.every]
    if not cases:
        print(f"no such kernel in GPUVerify's format in {settings.folder}", file=sys.stderr)
        return 2
    if settings.commands:
        print_commands(cases, settings)
        return 0
    results = []
    print("file\tverdict\tseconds\tMB\tclass\treason")
    with ThreadPoolExecutor(settings.jobs) as pool:
        for result in pool.map(lambda case: measure(case, settings), cases):
            row = (result.name, result.verdict, f"{result.seconds:.3f}", f"{result.megabytes:.0f}")
            print(*row, result.cause, result.reason, sep="\t", flush=True)
            results.append(result)
    if settings.json:
        rows = [dataclasses.asdict(result) for result in results]
        settings.json.write_text(json.dumps(rows, indent=1) + "\n")
    print(summarize(cases, results, settings.must_fail), file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
