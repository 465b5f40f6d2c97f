import json

import pytest
import yaml
from conftest import ROOT

CMAKE = """
cmake_minimum_required(VERSION 3.19)
project(demo C)
enable_testing()
find_package(warpvet REQUIRED)
add_executable(app main.c fill.cl "my include/size.h")
target_include_directories(app PRIVATE "my include")
target_compile_definitions(app PRIVATE UNUSED EXTRA=${EXTRA})
warpvet_prove(app OPTIONS --no-infer)
warpvet_run(NAME app-run OPTIONS --fail-on failed COMMAND app one)
"""

FILL = """
#include "size.h"
//@ requires get_local_size(0) == SIZE && get_num_groups(0) == 1 && len(y) == SIZE
kernel void fill(global int *y) { y[get_local_id(0) + EXTRA] = 0; }
"""

TESTS = """
import pyopencl as cl
import pytest


@pytest.mark.parametrize("items", [8, 9])
def test_fill(items):
    context = cl.create_some_context(interactive=False)
    queue, y = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 32)
    source = "kernel void fill(global int *y) { y[get_global_id(0)] = 0; }"
    cl.Program(context, source).build().fill(queue, (items,), None, y).wait()


def test_skipped():
    pytest.skip()
"""

# Does at once what Slurm would do later.
SBATCH = """#!/bin/sh
last=1
for word; do case $word in --array=1-*) last=${word#*1-} ;; esac; done
for task in $(seq $last); do SLURM_ARRAY_TASK_ID=$task sh -c "$word" >&2; done
echo '7;cluster'
"""


@pytest.fixture
def sources(shell):
    for name in ["matmul.cu", "saxpy.cu", "buggy_delta.cu", "histogram.cl"]:
        shell.copy(f"examples/{name}", f"src/{name}")


def test_cmake(shell):
    shell.write("CMakeLists.txt", CMAKE)
    shell.write("main.c", "int main(int argc, char **argv) { return argc != 2; }\n")
    shell.write("fill.cl", FILL)
    shell.write("my include/size.h", "#define SIZE 32\n")
    build = "cmake -B build -DEXTRA={} && cmake --build build && ctest --test-dir build -V"
    assert "out of 2" in shell(build.format(0))
    assert "writes y[32]" in shell(build.format(1), 8)
    assert "writes y[32]" in shell("cmake --build build --target app-prove", 2)


def test_pytest(shell):
    shell.copy("examples/pytest/conftest.py", "conftest.py")
    shell.write("test_kernels.py", TESTS)
    printed = shell("pytest --warpvet", 1)
    assert "FAILED test_kernels.py::test_fill[9]" in printed
    assert "1 failed, 1 passed, 1 skipped" in printed
    assert "error[out-of-bounds]" in printed


def test_github_actions(shell, sources):
    workflow = ROOT / "examples/ci/github-actions.yml"
    shell(f"check-jsonschema --builtin-schema github-workflows '{workflow}'")
    jobs = yaml.safe_load(workflow.read_text())["jobs"]
    prove, merge = (
        next(step["run"] for step in job["steps"] if step.get("run", "").startswith("warpvet"))
        for job in jobs.values()
    )
    for shard in jobs["prove"]["strategy"]["matrix"]["shard"]:
        shell(prove.replace("${{ matrix.shard }}", str(shard)))
    shell(merge, 1)
    results = json.loads((shell.folder / "warpvet.sarif").read_text())["runs"][0]["results"]
    assert any(result["level"] == "error" for result in results)


def test_slurm(shell, sources):
    shell.write("bin/sbatch", SBATCH)
    shell(f"chmod +x bin/sbatch; PATH=$PWD/bin:$PATH '{ROOT}/examples/ci/slurm.sh'")
    page = (shell.folder / "report.html").read_text()
    assert all(name in page for name in ["matmul", "saxpy", "histogram"])
