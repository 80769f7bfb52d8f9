"""run.py, with pip's calls recorded instead of made."""

import importlib.util
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[2]
LINUX = {"python": (3, 12), "system": "Linux", "machine": "x86_64", "mac": "", "libc": ("glibc", "2.36"), "build": ""}


@pytest.fixture
def script(tmp_path, monkeypatch):
    spec = importlib.util.spec_from_file_location("run", ROOT / "run.py")
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    monkeypatch.delenv("TORCH_INDEX_URL", raising=False)
    script.VENV, script.PYTHON, script.calls = tmp_path, Path(sys.executable), []
    script.venv = SimpleNamespace(create=lambda *_, **__: None)
    script.pip_install = lambda *arguments: not script.calls.append(" ".join(arguments))
    pretend(script)
    return script


def pretend(script, **changes):
    it = SimpleNamespace(**LINUX | changes)
    script.sys = SimpleNamespace(**vars(sys) | {"version_info": it.python})
    script.sysconfig = SimpleNamespace(get_platform=lambda: it.build)
    script.platform = SimpleNamespace(
        system=lambda: it.system, machine=lambda: it.machine, mac_ver=lambda: (it.mac,), libc_ver=lambda: it.libc
    )


@pytest.mark.parametrize(
    ("machine", "named"),
    [
        ({"python": (3, 15)}, "Python 3.15"),
        ({"python": (3, 10)}, "Python 3.10"),
        ({"system": "Darwin", "mac": "15.1"}, "an Intel Mac"),
        ({"system": "Darwin", "machine": "arm64", "mac": "13.6.1"}, "macOS 13.6.1"),
        ({"system": "Windows", "machine": "ARM64", "build": "win-arm64"}, "Windows on Arm"),
        ({"libc": ("", "")}, "Linux without glibc"),
        ({"machine": "riscv64"}, "Linux on riscv64"),
    ],
)
def test_a_machine_without_wheels_is_told_before_anything_is_installed(script, machine, named):
    pretend(script, **machine)
    with pytest.raises(SystemExit, match=f"not built for {named}.*It runs on Python 3.11 to 3.14"):
        script.install("")
    assert not script.calls


@pytest.mark.parametrize(
    "machine",
    [
        {"python": (3, 14), "machine": "aarch64"},
        {"system": "Darwin", "machine": "arm64", "mac": "14.0"},
        {"system": "Windows", "machine": "ARM64", "build": "win-amd64"},
    ],
)
def test_a_machine_with_wheels_installs_once(script, machine):
    pretend(script, **machine)
    script.install(""), script.install("")
    assert script.calls.count("-e .") == 1


def test_a_torch_index_that_is_set_later_replaces_torch_once(script, monkeypatch):
    script.install("")
    script.calls.clear()
    Path(".env").write_text('# TORCH_INDEX_URL=no\nTORCH_INDEX_URL="https://wheels.example/cu126"\n')
    script.install(""), script.install("")
    assert script.calls == ["--no-deps --force-reinstall --index-url https://wheels.example/cu126 torch", "-e ."]

    monkeypatch.setenv("TORCH_INDEX_URL", "https://wheels.example/typo")
    script.pip_install = lambda *_: False
    with pytest.raises(SystemExit, match="TORCH_INDEX_URL has no torch"):
        script.install("")
