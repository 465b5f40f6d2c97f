"""What `warpvet run` costs besides its guards: first launches, shadows and tiny launches.

It needs a GPU and nvcc. The caches of warpvet and of the driver start empty.
"""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

BENCH = Path(__file__).resolve().parent
WARPVET = BENCH.parent / "target/release/warpvet"
KERNELS = "saxpy matmul stencil reduce softmax layernorm histogram spmv nbody transpose"
MIB = 1 << 20


def measure(command: list[str], scratch: str) -> dict[str, list[str]]:
    """The fields of each line that the program prints, by the line's first word."""
    caches = {"WARPVET_HOME": f"{scratch}/home", "CUDA_CACHE_PATH": f"{scratch}/driver"}
    env = os.environ | caches
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return {words[0]: words[1:] for words in map(str.split, done.stdout.splitlines())}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        native = [f"{scratch}/workloads"]
        watched = [str(WARPVET), "run", *native]
        build = ["nvcc", "-O2", "-arch=native", "-lineinfo", str(BENCH / "run_costs.cu")]
        subprocess.run([*build, "-o", *native], check=True)
        print("| kernel | first launch | cached | buffers | extra memory |\n|---|---|---|---|---|")
        for kernel in KERNELS.split():
            cold, warm = (measure([*watched, kernel, "1", "1"], scratch)["FIRST"] for _ in range(2))
            times = f"{float(cold[0]):.3f} s | {float(warm[0]):.3f} s"
            sizes = f"{int(cold[1]) / MIB:.0f} MiB | {int(cold[2]) / MIB:.0f} MiB"
            print(f"| {kernel} | {times} | {sizes} |", flush=True)
        for name, command in [("alone", native), ("under warpvet", watched)]:
            runs = [measure([*command, "launches", "1", "9"], scratch) for _ in range(3)]
            median = statistics.median(float(run["RESULT"][2]) for run in runs)
            print(f"10,000 tiny launches {name}: {median:.1f} ms")


if __name__ == "__main__":
    main()
