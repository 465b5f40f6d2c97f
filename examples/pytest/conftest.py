"""`pytest --warpvet` runs each test under `warpvet run`, and fails the tests that have findings.

Copy this file beside your tests. Each test gets a process of its own, so a finding belongs to one.
"""

from __future__ import annotations

import os
import shlex
import subprocess
import sys

import pytest

INSIDE = "WARPVET_PYTEST_CHILD"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--warpvet", action="store_true", help="run each test under warpvet")
    parser.addoption("--warpvet-flags", default="--fail-on failed", help="for `warpvet run`")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> bool | None:
    if not item.config.getoption("warpvet") or INSIDE in os.environ:
        return None
    flags = shlex.split(item.config.getoption("warpvet_flags"))
    command = ["warpvet", "run", *flags, sys.executable, "-m", "pytest", "-q", item.nodeid]

    def run() -> None:
        done = subprocess.run(
            command,
            cwd=item.config.rootpath,
            env=os.environ | {INSIDE: "1"},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode != 0:
            pytest.fail(done.stderr + done.stdout, pytrace=False)
        if done.stdout.rstrip().rpartition("\n")[2].startswith("1 skipped"):
            pytest.skip("it was skipped under warpvet")

    call = pytest.CallInfo.from_call(run, "call", reraise=KeyboardInterrupt)
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    item.ihook.pytest_runtest_logreport(report=pytest.TestReport.from_item_and_call(item, call))
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
