"""The steps of the router's story that a person takes. Each is a process that is killed as soon as it has spoken."""

import json
import os
import signal
import sys
from pathlib import Path

import decisionlab
from decisionlab.decisions import prepare_state


def truth(state):
    return TRUTH[prepare_state(state)]


def deploy():
    decisionlab.train("router.csv", Path(os.environ["MODELS_DIR"], "router"), learner="arthur", hold_back=400)
    return decisionlab.deploy(decisionlab.run("router.csv", "router")["run_id"], "desk", audit_rate=1)["version"]


def audit(limit):
    """One at a time, until the alarm. Returns how many were labelled."""
    policy, done = decisionlab.policy("desk"), 0
    while done < int(limit) and not policy.current.alarm:
        [one] = policy.audits(1)
        done += policy.audit([{"id": one.id, "label": truth(one.state)}]).counted
    return done


def renew(encoder, die_after):
    asked = []

    def person(state, _name, _question):
        if len(asked) == int(die_after):
            speak_and_die(len(asked))
        asked.append(state)
        return truth(state)

    renewed = decisionlab.renew("desk", person, encoder=encoder)
    return renewed.model_dump() | {"asked": len(asked)}


def roll_back():
    return decisionlab.policy("desk").roll_back().version


def speak_and_die(result):
    print(json.dumps(result), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    TRUTH = {prepare_state(text): label for text, label in json.loads(Path("truth.json").read_bytes())}
    speak_and_die(globals()[sys.argv[1]](*sys.argv[2:]))
