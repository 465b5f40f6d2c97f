"""Installs warpvet outside the checkout, by each route. `./dev test-install` runs these tests."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def call(*command, **options):
    subprocess.run(command, check=True, **options)


def new_environment(folder, *packages):
    call(sys.executable, "-m", "venv", folder)
    call(folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *packages)
    return folder


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "maturin", "build", "--release", "--out", folder, cwd=ROOT)
    return new_environment(folder / "env", *folder.glob("*.whl"), "pytest", "pyopencl")


@pytest.fixture(scope="session")
def git_url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("git")
    git = ["git", "--git-dir", folder / "repository", "--work-tree", ROOT]
    call("git", "init", "--quiet", "--bare", folder / "repository")
    call(*git, "add", "--all", cwd=ROOT)
    call(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "--quiet", "-m", "All")
    return new_environment(folder / "env", f"git+file://{folder}/repository")


class Shell:
    """An empty folder, on a machine that has clang and one installation of warpvet."""

    def __init__(self, folder, environment):
        self.folder = folder / "my project"
        self.folder.mkdir()
        path = [environment / "bin", Path(sys.executable).parent, os.environ["PATH"]]
        self.variables = {
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(folder),
            "WARPVET_HOME": str(environment.parent / "home"),
            "WARPVET_CLANG": os.environ["WARPVET_CLANG"],
        }

    def copy(self, source, name):
        (self.folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / source, self.folder / name)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)

    def __call__(self, script, status=0):
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=self.folder,
            env=self.variables,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr


@pytest.fixture
def shell(request, tmp_path):
    return Shell(tmp_path, request.getfixturevalue(getattr(request, "param", "wheel")))
