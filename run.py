"""Start DecisionLab from a fresh clone. Needs only Python 3.11 or later.

python run.py            install into .venv, then serve http://localhost:9910
python run.py test       install what the tests need, then run them; further arguments go to pytest
python run.py ARGUMENTS  any `decisionlab` command, such as --help
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CPU_TORCH_INDEX = "https://download.pytorch.org/whl/cpu"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


def pip_install(*arguments: str) -> bool:
    command = [str(PYTHON), "-m", "pip", "install", "--disable-pip-version-check", "-c", "constraints.txt", *arguments]
    # Standard output stays clean for a command's --json.
    return subprocess.run(command, cwd=ROOT, stdout=sys.stderr).returncode == 0


def torch_index() -> str:
    """Linux's default torch brings gigabytes of CUDA: avoid it without a GPU, unless pip has a source of its own."""
    own_source = any(name in os.environ for name in ("PIP_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX"))
    cpu_only = sys.platform == "linux" and not shutil.which("nvidia-smi")
    return os.environ.get("TORCH_INDEX_URL", CPU_TORCH_INDEX if cpu_only and not own_source else "")


def install(extra: str) -> None:
    """Install the pinned set, unless this clone already has it."""
    pins = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    digest = hashlib.sha256(pins + bytes(ROOT)).hexdigest()
    stamp = VENV / f"installed-{extra or 'lab'}"
    if PYTHON.exists() and stamp.exists() and stamp.read_text(encoding="ascii") == digest:
        return
    print("Installing into .venv. This takes a few minutes, once.", file=sys.stderr)
    try:
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    except subprocess.CalledProcessError:
        sys.exit("Python could not make .venv. On Debian and Ubuntu, install the package python3-venv.")
    if index := torch_index():
        pip_install("--no-deps", "--index-url", index, "torch")  # if this fails, the next step brings torch
    if not pip_install("-e", f".[{extra}]" if extra else "."):
        sys.exit("The install failed; pip's reason is above. Run the same command to try again.")
    if extra == "test" and not any(map(shutil.which, BROWSERS)):
        subprocess.run([str(PYTHON), "-m", "playwright", "install", "chromium"])
    for done in (stamp, VENV / "installed-lab"):
        done.write_text(digest, encoding="ascii")


def hand_over(*arguments: str) -> None:
    command = [str(PYTHON), "-m", *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)
    sys.exit(subprocess.run(command).returncode)  # Windows' exec would return to the prompt at once


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"DecisionLab needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if arguments[:1] == ["test"]:
        install("test")
        os.chdir(ROOT)
        hand_over("pytest", "-n", "2", "--dist", "loadfile", *arguments[1:])
    else:
        install("")
        hand_over("decisionlab", *arguments)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
