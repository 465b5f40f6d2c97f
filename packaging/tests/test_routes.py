import json
import re
import tomllib

import pytest
from conftest import ROOT, Shell, call

NEEDS_SOLVER = """
//@ requires gridDim.x == 1
__global__ void k(unsigned a, unsigned b) { assert((a ^ b) == (a | b) - (a & b)); }
"""


@pytest.mark.parametrize("shell", ["wheel", "git_url"], indirect=True)
def test_an_installation_proves_and_runs(shell):
    shell.copy("examples/matmul.cu", "matmul.cu")
    shell.write("bits.cu", NEEDS_SOLVER)
    report = json.loads(shell("warpvet prove matmul.cu bits.cu --format json"))
    assert report["status"] == "proved"
    for twin, status in [("ok", 0), ("bad", 1)]:
        shell.copy(f"crates/warpvet/tests/cases/programs/vector_add.{twin}.cu", "add.cu")
        shell("warpvet run --on sim add.cu -- 1000", status)
    shell("warpvet prove add.cu", 1)
    shell("warpvet replay warpvet-witnesses/$(ls warpvet-witnesses | head -1)", 1)
    assert "domain" in shell("warpvet math acosf 2 && warpvet explain data-race")
    assert "_warpvet" in shell("warpvet completions bash && warpvet --version")


def test_cargo_install_gives_prove(tmp_path):
    # With `--path`, it builds in the checkout's own `target`.
    crate = ROOT / "crates/warpvet"
    call("cargo", "install", "--locked", "--path", crate, "--root", tmp_path / "env", cwd=ROOT)
    shell = Shell(tmp_path, tmp_path / "env")
    shell.copy("examples/histogram.cl", "histogram.cl")
    assert "result: proved" in shell("warpvet prove histogram.cl")


def test_the_wheel_depends_on_what_setup_installs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    packages = project["dependencies"] + project["optional-dependencies"]["cuda-libraries"]
    setup = (ROOT / "crates/toolchain/src/install.rs").read_text()
    for name, version in (re.split("[=~]=", package) for package in packages):
        assert f'"{name}=={version}"' in setup or f'Z3_VERSION: &str = "{version}"' in setup
