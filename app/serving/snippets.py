"""The lines of code that call a policy."""

import json
import shlex

from ..decisions import Json
from .policy import Policy

_STATE = "Your text here"

_PYTHON = """\
from typesafe_sdk import TypeSafeClient  # pip install typesafe-sdk

questions = {{
{questions}
}}
client = TypeSafeClient(base_url={url}, api_key="local", timeout=120)
reply = client.system_one("{state}", questions, model="{name}")

# The SDK's own classes drop the x_ fields, so read them from the reply itself.
for name, answer in reply.raw_http_response.json()["answers"].items():
    if answer["x_action"] == "act":
        print(name, "is", answer["x_choice"])
    else:
        print(name, "needs a person:", answer["x_reason"])
"""

_CURL = """\
curl -s {url} -H 'Content-Type: application/json' \\
  -d {body} \\
  | jq '.answers | map_values(if .x_action == "act" then .x_choice else null end)'
"""


def snippets(policy: Policy, url: str) -> dict[str, str]:
    """By language. `url` is the lab's address."""
    questions: dict[str, Json] = {rule.questions[0].name: rule.questions[0].question for rule in policy.rules}
    lines = "\n".join(f"    {name!r}: {question!r}," for name, question in questions.items())
    body = json.dumps({"model": policy.name, "state": _STATE, "questions": questions}, ensure_ascii=False)
    return {
        "python": _PYTHON.format(questions=lines, url=json.dumps(url), state=_STATE, name=policy.name),
        "curl": _CURL.format(url=shlex.quote(f"{url}/v1/systemone"), body=shlex.quote(body)),
    }
