#!/usr/bin/env python3
"""Plants faults in proved kernels of GPUVerify's format, and checks that none is proved.

A mutant may still be correct, so the simulator judges each one, on launches that are made here
and owe nothing to the prover. The exit status is 1 if a proved mutant faults.
"""

import argparse
import dataclasses
import itertools
import json
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gpuverify
from gpuverify import Case

# Each is the text to replace, as group 1, and what replaces it.
MUTATIONS = {
    "barrier dropped": (r"\b(__syncthreads\s*\(\s*\)|barrier\s*\([^()]*\))\s*;", "(void)0"),
    "guard dropped": (r"\bif\s*\(((?:[^()]|\([^()]*\))*[<=](?:[^()]|\([^()]*\))*)\)", "1"),
    "index shifted": (r"\w\[([^][;]*[a-z][^][;]*)\]", "({}) + 1"),
}
# Comments, directives, annotations and declarations of arrays.
NOT_CODE = re.compile(
    r"//[^\n]*|/\*.*?\*/|^[ \t]*#(?:\\\n|[^\n])*"
    r"|\b__(?:requires|assume|assert|ensures|\w*invariant)\s*\([^;{]*"
    r"|^[ \t]*(?:__shared__|__local|local|__constant__)\b[^\n]*",
    re.DOTALL | re.MULTILINE,
)
# For scalars that the kernel compares with no constant. A proved mutant tries each until one runs.
SIZES = (64, 1, 1024)
RUNS = ("faults", "clean", "partial", "refused")
BUFFER_BYTES, FILLED_ELEMENTS, SHARED_BYTES = 1 << 36, 1 << 16, 16384


@dataclasses.dataclass(frozen=True)
class Mutant:
    name: str
    mutation: str
    line: int
    verdict: str
    # The most telling result of the simulator's runs.
    run: str


def mutants(case: Case) -> Iterator[tuple[str, int, str]]:
    """One mutant of each kind that the file has a place for, with its line and text."""
    text = case.path.read_text("latin-1")
    code = NOT_CODE.sub(lambda match: " " * len(match[0]), text)
    for mutation, (pattern, replacement) in MUTATIONS.items():
        if places := list(re.finditer(pattern, code)):
            start, end = random.Random(case.name).choice(places).span(1)
            changed = text[:start] + replacement.format(code[start:end]) + text[end:]
            yield mutation, text.count("\n", 0, start) + 1, changed


def scalar(name: str, kind: str, ir: str, size: int) -> str:
    if kind.startswith("f"):
        return "1.0"
    if kind.startswith("bool"):
        return "true"
    # A precondition such as `__requires(n == 1024)` is the first comparison with `n`.
    required = re.search(rf"= eq {re.escape(name)}, (-?\d+):", ir)
    return required[1] if required else str(size % 127 if kind.startswith("i8") else size)


def arguments(ir: str, size: int) -> Iterator[str]:
    """Lines of a launch file: ample buffers that count upward, so that writes differ."""
    objects = dict(re.findall(r"^object (@\S+) (.*)", ir, re.MULTILINE))
    for name, kind in re.findall(r"^param (\S+) (.*)", ir, re.MULTILINE):
        pointer = re.match(r"pointer\((@[^,) ]+)", kind)
        if not pointer:
            value = scalar(name, kind, ir, size)
        elif objects[pointer[1]].startswith("shared"):
            value = f"{{ bytes = {SHARED_BYTES} }}"
        else:
            value = f"{{ bytes = {BUFFER_BYTES}, start = 0, count = {FILLED_ELEMENTS} }}"
        key = name if name.startswith('"') else json.dumps(name)
        yield f"args.{key} = {value}"


def launch_file(case: Case, flags: list[str], ir: str, size: int) -> str:
    block, grid = gpuverify.launch(case)
    has_dynamic = case.path.suffix == ".cu" and re.search(
        r"^object \S+ shared (?!by)", ir, re.MULTILINE
    )
    keys = {
        "version": 1,
        "source": str(case.path),
        "kernel": json.loads(re.findall(r'^kernel (".*?")', ir, re.MULTILINE)[0]),
        "flags": flags,
        "checks": gpuverify.checks(case),
        "grid": grid,
        "block": block,
        "only_blocks": list(itertools.product(*(range(min(count, 2)) for count in grid))),
        **({"shared_bytes": 2 * SHARED_BYTES} if has_dynamic else {}),
    }
    lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items()]
    return "\n".join([*lines, *arguments(ir, size), ""])


def output(words: list[str]) -> tuple[int, str]:
    done = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
    return done.returncode, done.stdout


def simulate(launch: Path, kinds: list[str], settings: argparse.Namespace) -> str:
    limit = f"--timeout={settings.timeout}"
    status, report = output([str(settings.warpvet), "replay", str(launch), limit, "--format=json"])
    if status == 1 and any(found["kind"] in kinds for found in json.loads(report)["findings"]):
        return "faults"
    return {0: "clean", 3: "partial"}.get(status, "refused")


def plant(case: Case, settings: argparse.Namespace) -> list[Mutant]:
    """The mutants that compile, if the kernel itself is proved."""
    planted = list(mutants(case))
    if not planted or gpuverify.measure(case, settings).verdict != "proved":
        return []
    command = gpuverify.command(case, gpuverify.checks(case), settings)
    _, ir = output([*command[:2], "--emit-ir", *command[2:]])
    first_kernel = ir.split("\nkernel ")[0]
    beside = f"-I{case.path.parent}"
    flags = [*command[command.index("--") + 1 :], beside]
    found = []
    for mutation, line, text in planted:
        with tempfile.TemporaryDirectory() as folder:
            path, launch = Path(folder, case.path.name), Path(folder, "launch.toml")
            path.write_text(text, "latin-1")
            mutant = dataclasses.replace(
                case, path=path, compiler_flags=[*case.compiler_flags, beside]
            )
            verdict = gpuverify.measure(mutant, settings).verdict
            if verdict == "error":
                continue
            runs = []
            for size in SIZES if verdict == "proved" else SIZES[:1]:
                launch.write_text(launch_file(mutant, flags, first_kernel, size))
                runs.append(simulate(launch, gpuverify.checks(case), settings))
                if runs[-1] in ("faults", "clean"):
                    break
            found.append(Mutant(case.name, mutation, line, verdict, min(runs, key=RUNS.index)))
    return found


def parse_settings() -> argparse.Namespace:
    parser = gpuverify.folder_parser(__doc__, timeout=10)
    add = parser.add_argument
    add("--kernels", type=int, default=200, metavar="N", help="stop after N proved kernels")
    settings = parser.parse_args()
    if min(settings.kernels, settings.jobs, settings.timeout) < 1:
        parser.error("--kernels, --jobs and --timeout must be at least 1")
    if not settings.warpvet.is_file():
        parser.error(f"{settings.warpvet} does not exist; build it, or give --warpvet")
    settings.warpvet, settings.flag = settings.warpvet.absolute(), ["--no-infer"]
    return settings


def main() -> int:
    settings = parse_settings()
    found = gpuverify.find_cases(settings.folder.absolute(), settings.only)
    cases = [case for case in found if case.expected == gpuverify.PASS]
    random.Random(0).shuffle(cases)
    counts: Counter[tuple[str, str, str]] = Counter()
    kernels = 0
    print("file\tmutation\tline\tverdict\trun")
    with ThreadPoolExecutor(settings.jobs) as pool:
        results = filter(None, pool.map(lambda case: plant(case, settings), cases))
        for result in itertools.islice(results, settings.kernels):
            kernels += 1
            for mutant in result:
                print(*dataclasses.astuple(mutant), sep="\t", flush=True)
                counts[mutant.run, mutant.mutation, mutant.verdict] += 1
        pool.shutdown(cancel_futures=True)
    print(f"{counts.total()} mutants of {kernels} proved kernels", file=sys.stderr)
    for (run, mutation, verdict), count in sorted(counts.items()):
        print(f"{count} {mutation}: run {run}, {verdict}", file=sys.stderr)
    if not counts:
        return 2
    return int(any((run, verdict) == ("faults", "proved") for run, _, verdict in counts))


if __name__ == "__main__":
    sys.exit(main())
