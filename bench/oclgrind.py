#!/usr/bin/env python3
"""Compares `warpvet run` with the expected results of Oclgrind's kernel tests.

Each NAME.sim in the folder describes a launch, and NAME.ref has the faults that Oclgrind reports
and the values that it prints. This script is also the host program that makes the launch.
"""

import argparse
import ctypes
import json
import re
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

BINARY = Path(__file__).resolve().parent.parent / "target/release/warpvet"
NAMES = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"]
TYPES = dict(zip(NAMES, "bBhHiIqQfd", strict=True)) | {"void*": "B"}
# Oclgrind's messages, and the kinds that may stand for each.
KINDS = {
    r"data race": {"data-race"},
    r"(read|write)-only": {"address-space"},
    r"^Invalid (read|write)|exceeds static array": {"out-of-bounds"},
    r"[Uu]naligned|not aligned": {"misaligned"},
    r"[Uu]ninitialized": {"uninitialized"},
    r"divergence": {"barrier-divergence"},
    r"without waiting|Invalid wait event": {"assertion"},
}
WRITE_ONLY, READ_ONLY, COPY_HOST_PTR = 2, 4, 32
ARG_ADDRESS, ARG_TYPE_NAME, ARG_NAME = 0x1196, 0x1198, 0x119A
LOCAL, PRIVATE = 0x119C, 0x119E


class OpenCl:
    """One queue on the first device."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("libOpenCL.so.1")
        self.device = c_void_p()
        self.call("clGetDeviceIDs", None, c_uint64(1), 1, byref(self.device), None)
        self.context = self.make("clCreateContext", None, 1, byref(self.device), None, None)
        self.queue = self.make("clCreateCommandQueue", self.context, self.device, c_uint64(0))

    def call(self, name: str, *args: object) -> None:
        if status := self.library[name](*args):
            sys.exit(f"{name} returns {status}")

    def make(self, name: str, *args: object) -> c_void_p:
        function, status = self.library[name], c_int()
        function.restype = c_void_p
        made = c_void_p(function(*args, byref(status)))
        if status.value:
            sys.exit(f"{name} returns {status.value}")
        return made

    def parameter(self, kernel: c_void_p, index: int, query: int) -> bytes:
        value = ctypes.create_string_buffer(256)
        self.call("clGetKernelArgInfo", kernel, index, query, c_size_t(256), value, None)
        return value.value


def contents(options: dict[str, str], values: list[str], code: str) -> bytes:
    def number(text: str) -> float:
        return float(text) if code in "fd" else int(text, 16 if "hex" in options else 10)

    size = struct.calcsize(code)
    count = int(options["size"]) // size
    if "fill" in options:
        numbers = [number(options["fill"])] * count
    elif "range" in options:
        start, step, _ = map(number, options["range"].split(":"))
        numbers = [start + index * step for index in range(count)]
    else:
        numbers = [number(value) for value in values]
    if code in "fd":
        return struct.pack(f"{count}{code}", *numbers)
    return b"".join((int(each) % 256**size).to_bytes(size, "little") for each in numbers)


def launch(path: Path) -> None:
    """Prints the buffers that the file marks with `dump`, as Oclgrind does."""
    text, cl = path.read_text(), OpenCl()
    flags = re.search(r"--build-options (\S+)", text)
    head, *arguments = re.sub(r"#.*", "", text).split("<")
    file, name, *sizes = head.split()
    source = c_char_p((path.parent / file).read_bytes())
    program = cl.make("clCreateProgramWithSource", cl.context, 1, byref(source), None)
    cl.call("clBuildProgram", program, 0, None, flags and flags[1].encode(), None, None)
    kernel, dumps = cl.make("clCreateKernel", program, name.encode()), []
    for index, argument in enumerate(arguments):
        header, values = argument.split(">")
        options = dict(word.partition("=")[::2] for word in header.split())
        space = int.from_bytes(cl.parameter(kernel, index, ARG_ADDRESS), "little")
        size = c_size_t(int(options.get("size", 0)))
        if space == LOCAL or not size.value:
            cl.call("clSetKernelArg", kernel, index, size if space == LOCAL else c_size_t(8), None)
            continue
        words = [*options, cl.parameter(kernel, index, ARG_TYPE_NAME).decode()]
        code = next(TYPES[it] for word in words for it in TYPES if word.startswith(it))
        data = None if "noinit" in options else contents(options, values.split(), code)
        if space == PRIVATE:
            cl.call("clSetKernelArg", kernel, index, size, data)
            continue
        access = READ_ONLY * ("ro" in options) | WRITE_ONLY * ("wo" in options)
        access |= COPY_HOST_PTR if data else 0
        buffer = cl.make("clCreateBuffer", cl.context, c_uint64(access), size, data)
        cl.call("clSetKernelArg", kernel, index, c_size_t(8), byref(buffer))
        if "dump" in options:
            label = cl.parameter(kernel, index, ARG_NAME).decode()
            dumps.append((label, buffer, size, code, "hex" in options))
    shape = [(c_size_t * 3)(*map(int, part)) for part in (sizes[:3], sizes[3:])]
    cl.call("clEnqueueNDRangeKernel", cl.queue, kernel, 3, None, *shape, 0, None, None)
    cl.call("clFinish", cl.queue)
    for label, buffer, size, code, is_hex in dumps:
        got = ctypes.create_string_buffer(size.value)
        cl.call("clEnqueueReadBuffer", cl.queue, buffer, 1, c_size_t(0), size, got, 0, None, None)
        print(f"Argument '{label}': {size.value} bytes")
        for index, (value,) in enumerate(struct.iter_unpack(code, got.raw)):
            width = 2 * struct.calcsize(code)
            shown = f"{value:g}" if code in "fd" else str(value)
            shown = f"0x{value % 16**width:0{width}X}" if is_hex else shown
            print(f"  {label}[{index}] = {shown}")


def compare(warpvet: Path, path: Path) -> tuple[str, str]:
    """The outcome of one test, and what differs."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "report.json")
        command = [str(warpvet), "run", "--format", "json", "--output", str(output)]
        command += [sys.executable, __file__, "--launch", str(path)]
        run = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        report = json.loads(output.read_text())
    found = {finding["kind"] for finding in report["findings"]}
    reference = path.with_suffix(".ref")
    lines = [it for it in reference.read_text().splitlines() if it] if reference.exists() else []
    errors = {line[6:] for line in lines if line.startswith("ERROR")}
    expected = [next(KINDS[it] for it in KINDS if re.search(it, error)) for error in errors]
    allowed = set[str]().union(*expected)
    if report["status"] == "partial" or found - allowed or not all(it & found for it in expected):
        detail = f"{sorted(found) or report['status']} for {sorted(allowed)} {run.stderr.strip()}"
        return "different faults", detail
    outcome = "same faults" if errors else "no fault"
    # The rest is a session with Oclgrind's debugger.
    if path.with_suffix(".inp").exists():
        return outcome, ""
    wanted, printed = [it for it in lines if not it.startswith("ERROR")], run.stdout.splitlines()
    for index, line in enumerate(wanted):
        got = printed[index] if index < len(printed) else ""
        if not (got == line[6:] if line.startswith("EXACT") else line[6:] in got):
            return f"{outcome}, different values", f"`{got.strip()}` for `{line[6:].strip()}`"
    return outcome, ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Oclgrind's tests/kernels, or a part of it")
    parser.add_argument("--warpvet", type=Path, default=BINARY)
    parser.add_argument("--launch", action="store_true", help="make the launch of one .sim file")
    args = parser.parse_args()
    if args.launch:
        return launch(args.folder)
    outcomes = Counter[str]()
    for path in sorted(args.folder.rglob("*.sim")):
        outcome, detail = compare(args.warpvet, path)
        outcomes[outcome] += 1
        if detail:
            print(f"{path.parent.name}/{path.stem}: {outcome}: {detail}", flush=True)
    for outcome, count in outcomes.most_common():
        print(f"{count:4} {outcome}")


if __name__ == "__main__":
    main()
