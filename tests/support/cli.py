"""The `decisionlab` command, as users run it."""

import json
import subprocess
import sys
from dataclasses import dataclass

COMMAND = [sys.executable, "-m", "decisionlab"]


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


def cli(*args, stdin="", timeout=180):
    done = subprocess.run([*COMMAND, *map(str, args)], input=stdin, capture_output=True, text=True, timeout=timeout)
    assert "Traceback" not in done.stderr, done.stderr
    return Outcome(done.returncode, done.stdout, done.stderr)
