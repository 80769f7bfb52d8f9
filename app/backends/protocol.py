"""Questions and answers in the JSON shape that LightDec's code, Laya's server and Jev all speak."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, get_args

from ..decisions import Decision, Flag, Json, Question, Reading, as_text
from ..errors import ModelError, quoted
from ..stopping import check_stop
from .families.cuts import state_cut

_DEFAULT_INSTRUCTIONS = {"choice": "Which option fits?", "score": "Which level fits?", "noul": "Is this true?"}
_ROUNDING_PER_OPTION = 0.005  # some servers round to two decimals
Decide = Callable[[Any, Any, Json, dict[str, Json]], Json]
"""The `decide` of a checkpoint's own code. Takes the model, its tokenizer or the like, the state and the questions."""


def posed(question: Question) -> dict[str, Json]:
    """The question as JSON. Other runtimes insist on instructions, which the lab lets a user leave out."""
    wire = question.wire()
    if not as_text(question.instructions).strip():
        wire["instructions"] = _DEFAULT_INSTRUCTIONS[question.type]
    return wire


def ask_code(decide: Decide, model: Any, companion: Any, decision: Decision) -> dict[str, Reading]:
    check_stop()
    questions = {name: posed(question) for name, question in decision.questions.items()}
    # Other models read the same objects, so this code gets copies.
    return read_reply(decision, decide(model, companion, *deepcopy((decision.state, questions))))


def read_reply(decision: Decision, reply: Json) -> dict[str, Reading]:
    answers = reply.get("answers") if isinstance(reply, Mapping) else None
    if not isinstance(answers, Mapping):
        raise ModelError("Its reply has no answers.")
    usage = reply["usage"] if isinstance(reply.get("usage"), Mapping) else {}
    tokens = token_count(usage, "input_tokens")
    readings = {}
    for position, (name, question) in enumerate(decision.questions.items()):
        probs = _probabilities(name, question, answers.get(name))
        flags = _passed_on(answers[name].get("x_flags")) or _reported_cuts(name, usage)
        readings[name] = Reading(probs, flags, 0 if position else tokens)
    return readings


def token_count(usage: Json, name: str) -> int:
    value = usage.get(name) if isinstance(usage, Mapping) else None
    return value if isinstance(value, int) and 0 <= value < 2**31 else 0


def _probabilities(name: str, question: Question, answer: Json) -> list[float]:
    try:
        if not isinstance(answer, Mapping):
            raise ModelError("is missing")
        return _yes_and_no(answer) if question.type == "noul" else _by_option(question, answer)
    except ModelError as fault:
        raise ModelError(f"Its answer to {quoted(name)} {fault}.") from None


def _yes_and_no(answer: Mapping[str, Json]) -> list[float]:
    if (given := answer.get("p_true", answer.get("noul"))) is None:
        raise ModelError("has neither p_true nor noul")
    p_true = _probability(given)
    return [p_true, 1 - p_true]


def _by_option(question: Question, answer: Mapping[str, Json]) -> list[float]:
    given = answer.get("probs", answer.get("probabilities"))
    if not isinstance(given, Mapping):
        raise ModelError("has no probabilities by option")
    by_key = {str(key): value for key, value in given.items()}
    probs = [_probability(by_key[key]) for key in _keys_used(question, list(by_key))]
    if abs(sum(probs) - 1) > max(0.02, _ROUNDING_PER_OPTION * len(probs)):
        raise ModelError(f"has probabilities that add up to {sum(probs):.3g}")
    return probs


def _keys_used(question: Question, given: list[str]) -> list[str]:
    """A score's levels may come by index or by text. Where levels "1", "0" fit both, the order of the reply tells."""
    spellings = [list(question.keys)]
    if question.type == "score":
        spellings.append([as_text(level) for _, level in question.options])
    if given in spellings:
        return given
    for keys in spellings:
        if set(keys) == set(given):
            return keys
    if strangers := [key for key in given if key not in spellings[-1] and key not in spellings[0]]:
        raise ModelError(f"has the unknown option {quoted(strangers[0])}")
    raise ModelError(f"leaves out the option {quoted(next(key for key in question.keys if key not in given))}")


def _probability(value: Json) -> float:
    if isinstance(value, bool) or not hasattr(value, "__float__") or not 0 <= value <= 1:
        raise ModelError(f"gives {quoted(value, 20)} as a probability")
    return float(value)


def _passed_on(flags: Json) -> list[Flag]:
    """Another lab's flags."""
    kinds = get_args(Flag.__annotations__["kind"])
    known = (
        [flag for flag in flags if isinstance(flag, dict) and flag.get("kind") in kinds]
        if isinstance(flags, list)
        else []
    )
    return [{"kind": flag["kind"], "message": str(flag.get("message"))[:300]} for flag in known[: len(kinds)]]


def _reported_cuts(name: str, usage: Mapping[str, Json]) -> list[Flag]:
    """Laya's `usage` tells of a cut state and of options that became alike."""
    flags: list[Flag] = []
    affected = usage.get("truncated_questions")
    if usage.get("truncated") and (not isinstance(affected, list) or name in affected):
        total = token_count(usage, "state_tokens")
        flags += state_cut(total - token_count(usage, "state_tokens_dropped"), total) or [
            {"kind": "state", "message": "It reports that it cut the state short."}
        ]
    if isinstance(collapsed := usage.get("options"), Mapping) and name in collapsed:
        flags.append({"kind": "options", "message": "It reports that it cut the options until some were the same."})
    return flags
