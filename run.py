"""Start DecisionLab from a fresh clone. Needs only Python, 3.11 to 3.14.

python run.py            install into .venv, then serve http://localhost:9910
python run.py test       install what the tests need, then run them; further arguments go to pytest
python run.py ARGUMENTS  any `decisionlab` command, such as --help
"""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
CPU_TORCH_INDEX = "https://download.pytorch.org/whl/cpu"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
SUPPORTED = (
    "Python 3.11 to 3.14, on Linux (x86-64 or Arm, glibc 2.28 or later), macOS 14 or later on Apple silicon, "
    "or Windows on x86-64. Elsewhere, use Docker: docs/deployment.md shows how"
)


def pip_install(*arguments: str) -> bool:
    command = [str(PYTHON), "-m", "pip", "install", "--disable-pip-version-check", "-c", "constraints.txt", *arguments]
    # Standard output stays clean for a command's --json.
    return subprocess.run(command, cwd=ROOT, stdout=sys.stderr).returncode == 0


def unsupported() -> str:
    """What this machine is, if the pinned packages have no wheels for it."""
    system, machine = platform.system(), platform.machine().lower()
    if not (3, 11) <= sys.version_info[:2] <= (3, 14):
        return f"Python {sys.version_info[0]}.{sys.version_info[1]}"
    if sys.maxsize < 2**32:
        return "a 32-bit Python"
    if system == "Darwin":
        if machine != "arm64":
            return "an Intel Mac, or a Python built for one"
        release = platform.mac_ver()[0]
        return "" if numbers(release) >= [14] else f"macOS {release}"
    if system == "Windows":  # `machine` is the processor's, also under emulation
        return "" if sysconfig.get_platform() == "win-amd64" else "Windows on Arm"
    if system != "Linux" or machine not in ("x86_64", "aarch64"):
        return f"{system} on {machine}"
    library, release = platform.libc_ver()
    return "" if library == "glibc" and numbers(release) >= [2, 28] else "Linux without glibc 2.28 or later"


def numbers(version: str) -> "list[int]":  # quoted, so that an old Python gets as far as being told so
    return [int(part) for part in re.findall(r"\d+", version)]


def chosen_torch_index() -> str:
    """From the environment, or from .env, which Docker Compose reads it from too."""
    text = Path(".env").read_text(encoding="utf-8-sig", errors="replace") if Path(".env").is_file() else ""
    written = re.findall(r"""^\s*(?:export\s+)?TORCH_INDEX_URL[ \t]*=[ \t]*["']?([^\s"']*)""", text, re.MULTILINE)
    return os.environ.get("TORCH_INDEX_URL", written[-1] if written else "")


def usual_torch_index() -> str:
    """Linux's default torch brings gigabytes of CUDA: avoid it without a GPU, unless pip has a source of its own."""
    own_source = any(name in os.environ for name in ("PIP_INDEX_URL", "PIP_FIND_LINKS", "PIP_NO_INDEX"))
    return CPU_TORCH_INDEX if sys.platform == "linux" and not shutil.which("nvidia-smi") and not own_source else ""


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def is_done(stamp: str, digest: str) -> bool:
    return (VENV / stamp).exists() and (VENV / stamp).read_text(encoding="ascii") == digest


def install(extra: str) -> None:
    """Install the pinned set, unless this clone already has it. A torch that was chosen stays until another is."""
    digest = sha256(
        b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")) + bytes(ROOT)
    )
    stamp, index = f"installed-{extra or 'lab'}", chosen_torch_index()
    other_torch = bool(index) and not is_done("torch-index", sha256(index.encode()))
    if PYTHON.exists() and is_done(stamp, digest) and not other_torch:
        return
    machine = unsupported()
    if machine:
        sys.exit(f"DecisionLab's packages are not built for {machine}. It runs on {SUPPORTED}.")
    print("Installing into .venv. This takes a few minutes, once.", file=sys.stderr)
    try:
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    except subprocess.CalledProcessError:
        sys.exit("Python could not make .venv. On Debian and Ubuntu, install the package python3-venv.")
    if index:
        # Builds differ only in their local version, so pip would keep the one that is there.
        if not pip_install("--no-deps", *(["--force-reinstall"] if other_torch else []), "--index-url", index, "torch"):
            sys.exit("TORCH_INDEX_URL has no torch of the pinned version for this machine; pip's reason is above.")
    elif usual_torch_index():
        # If this fails, the next step brings torch.
        pip_install("--no-deps", "--index-url", usual_torch_index(), "torch")
    if not pip_install("-e", f".[{extra}]" if extra else "."):
        sys.exit("The install failed; pip's reason is above. Run the same command to try again.")
    if extra == "test" and not any(map(shutil.which, BROWSERS)):
        subprocess.run([str(PYTHON), "-m", "playwright", "install", "chromium"])
    for done in (stamp, "installed-lab"):
        (VENV / done).write_text(digest, encoding="ascii")
    if index:
        (VENV / "torch-index").write_text(sha256(index.encode()), encoding="ascii")


def hand_over(*arguments: str) -> None:
    command = [str(PYTHON), "-m", *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)
    sys.exit(subprocess.run(command).returncode)  # Windows' exec would return to the prompt at once


def main(arguments: "list[str]") -> None:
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
