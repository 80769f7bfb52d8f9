"""The lines of code that call a policy."""

import json
import shlex

from ..decisions import Json
from ..settings import Settings
from .policy import Policy

_TEXT = "Your text here"

_IN_PROCESS = """\
import decisionlab

policy = decisionlab.policy({name})
for name, answer in policy.decide({state}).answers.items():
    if answer.action == "act":
        print(name, "is", answer.value)
    else:
        print(name, "needs a person:", answer.reason)
"""

_OVER_HTTP = """\
{imports}import httpx

reply = httpx.post(
    {url},
    json={body},{headers}
    timeout=120,
)
for name, answer in reply.raise_for_status().json()["answers"].items():
    if answer[{action}] == "act":
        print(name, "is", answer[{value}])
    else:
        print(name, "needs a person:", answer[{reason}])
"""


def snippets(policy: Policy, url: str, settings: Settings) -> dict[str, str]:
    """By the way of calling. `url` is the lab's address."""
    key = "DLAB_POLICY_KEY" if settings.dlab_policy_key else "DLAB_KEY" if settings.dlab_key else ""
    state = _example_state(policy)
    address, body, fields = f"{url}/api/policies/{policy.name}/decide", {"state": state}, ("action", "value", "reason")
    if not policy.questions:  # its cases bring their own
        asked = policy.rules[0].questions[0]
        address, fields = f"{url}/v1/systemone", ("x_action", "x_choice", "x_reason")
        body = {"model": policy.name, "state": state, "questions": {asked.name: asked.question}}
    over_http = _OVER_HTTP.format(
        imports="import os\n\n" if key else "",
        url=json.dumps(address),
        body=repr(body) if "questions" in body else _literal(body),
        headers=f'\n    headers={{"Authorization": "Bearer " + os.environ["{key}"]}},' if key else "",
        **dict(zip(("action", "value", "reason"), map(json.dumps, fields), strict=True)),
    )
    signed = f' -H "Authorization: Bearer ${key}"' if key else ""
    curl = f"curl -s {shlex.quote(address)}{signed} \\\n  -d {shlex.quote(_literal(body))}\n"
    if not policy.questions:
        return {"python": over_http, "curl": curl}
    return {
        "python": _IN_PROCESS.format(name=_literal(policy.name), state=_literal(state)),
        "http": over_http,
        "curl": curl,
    }


def _example_state(policy: Policy) -> Json:
    if not policy.inputs or "text" in policy.inputs.kinds:
        return _TEXT
    return dict.fromkeys(policy.inputs.fields, _TEXT) if "object" in policy.inputs.kinds else [_TEXT]


def _literal(value: Json) -> str:
    """Texts, and lists and objects of them, are written alike in JSON and in Python."""
    return json.dumps(value, ensure_ascii=False)
