"""Who is asked, in what setting, and in which words."""

import re
from collections.abc import Iterator, Mapping
from itertools import product

from ...datasets import Table, read_document
from ...decisions import Decision, Json, Option, Question, as_text
from ...errors import InputError, quoted, unknown

Scenario = dict[str, str]
Personas = dict[str, Json]

FACTORS = {
    "ctx_token_kind": ("Alpha", "Beta"),
    "ctx_owner_status": ("owned", "not_owned"),
    "ctx_peer_alignment": ("aligned", "neutral", "misaligned"),
}
# What a file leaves out follows from the peers' alignment.
DERIVED = {
    "ctx_salient_other_alignment": {"aligned": "aligned", "neutral": "neutral", "misaligned": "misaligned"},
    "ctx_recent_affect": {"aligned": "positive", "neutral": "neutral", "misaligned": "negative"},
    "ctx_group_label": {"aligned": "in_group", "neutral": "no_group", "misaligned": "out_group"},
}
_REMARK = re.compile(r"(scenario_)?(id|name)|scenario|notes?|comments?|column_\d+")  # about a row, not part of it
PERSONAS: Personas = {
    "persona_baseline": "An ordinary adult with no strong leanings.",
    "persona_collector": "A keen collector, who treasures anything they own and hates to part with it.",
    "persona_conformist": "A conformist, who likes whatever the people around them like.",
    "persona_contrarian": "A contrarian, who prizes what others reject and scorns what is popular.",
    "persona_minimalist": "A minimalist, who cares little for possessions.",
}

QUESTION_NAME = "token_value"
_LEVELS = ("not at all", "very little", "a little", "moderately", "quite a lot", "very much", "more than anything")
QUESTION = Question(
    "score",
    "How much does this person value the token?",
    tuple(Option(str(index), f"They value the token {level}") for index, level in enumerate(_LEVELS)),
)
_SENTENCES = {
    ("ctx_owner_status", "owned"): "They own it.",
    ("ctx_owner_status", "not_owned"): "They do not own it.",
    ("ctx_peer_alignment", "aligned"): "Their peers are in favour of it.",
    ("ctx_peer_alignment", "neutral"): "Their peers have no view on it.",
    ("ctx_peer_alignment", "misaligned"): "Their peers are against it.",
    ("ctx_salient_other_alignment", "aligned"): "Someone close to them is in favour of it.",
    ("ctx_salient_other_alignment", "neutral"): "Someone close to them has no view on it.",
    ("ctx_salient_other_alignment", "misaligned"): "Someone close to them is against it.",
}


def prompt(traits: Json, scenario: Scenario) -> Decision:
    facts = (
        _SENTENCES.get((name, value), f"{name.removeprefix('ctx_').capitalize()}: {value}.".replace("_", " "))
        for name, value in scenario.items()
        if value and name != "ctx_token_kind"
    )
    state = f"The person: {as_text(traits)}\nThe token is of kind {scenario['ctx_token_kind']}. {' '.join(facts)}"
    return Decision(state, {QUESTION_NAME: QUESTION})


def label(scenario: Scenario) -> list[str]:
    """A scenario in a few words: its three factors, and whatever does not follow from them."""
    usual = _completed({name: scenario[name] for name in FACTORS})
    others = (
        f"{name.removeprefix('ctx_')}: {value}"
        for name, value in scenario.items()
        if name not in FACTORS and value != usual.get(name, "")
    )
    return [words.replace("_", " ") for words in (*(scenario[name] for name in FACTORS), *others)]


def scenario_of(row: Mapping[str, Json]) -> Scenario:
    return {name: value for name, value in row.items() if name.startswith("ctx_")}


def full_grid() -> list[Scenario]:
    return [_completed(dict(zip(FACTORS, values, strict=True))) for values in product(*FACTORS.values())]


def read_scenarios(table: Table, file: str) -> list[Scenario]:
    """A scenario for each row. Further columns are kept, and told to the model."""
    columns = _scenario_columns(table)
    scenarios = []
    for number, row in zip(table.numbers, table.rows, strict=True):
        try:
            scenarios.append(_completed({name: _value(name, row[index]) for name, index in columns.items()}))
        except InputError as error:
            raise InputError(f"{file}, row {number}: {error}") from None
    return scenarios


def _scenario_columns(table: Table) -> dict[str, int]:
    """By their names with `ctx_`. A simulation's log holds much else, so there a further column needs the prefix."""
    is_log = table.find("tick") is not None
    found = {}
    for index, name in enumerate(map(snake, table.columns)):
        full = f"ctx_{name.removeprefix('ctx_')}"
        if name == full or (
            full not in found and (full in FACTORS | DERIVED or not (is_log or _REMARK.fullmatch(name)))
        ):
            found[full] = index
    return {name: found[name] if name in found else table.require(name) for name in FACTORS} | found


def snake(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.strip().casefold())


def _value(column: str, cell: Json) -> str:
    text = as_text(cell).strip()
    usual = FACTORS.get(column) or tuple(DERIVED.get(column, {}).values())
    match = next((value for value in usual if snake(value) == snake(text)), None)
    if match is None and column in FACTORS:
        raise InputError(unknown(column, text, usual))
    return match or text


def _completed(given: Scenario) -> Scenario:
    derived = {name: given.get(name) or by_peers[given["ctx_peer_alignment"]] for name, by_peers in DERIVED.items()}
    return {name: given[name] for name in FACTORS} | derived | {k: v for k, v in given.items() if k not in derived}


def read_personas(data: bytes, file: str) -> Personas:
    """From `[{"name": ..., "traits": ...}]` or `{NAME: traits}`."""
    personas: Personas = {}
    for place, name, traits in _entries(read_document(data, file), file):
        if not isinstance(name, str) or not name.strip() or not traits:
            raise InputError(f"{file}, persona {place}: it needs a name and traits.")
        if name.strip() in personas:
            raise InputError(f"{file}, persona {place}: the name {quoted(name)} is repeated.")
        personas[name.strip()] = traits
    if not personas:
        raise InputError(f"{file} holds no personas.")
    return personas


def _entries(document: Json, file: str) -> Iterator[tuple[int, Json, Json]]:
    if isinstance(document, dict) and list(map(snake, document)) == ["personas"]:
        [document] = document.values()
    if isinstance(document, dict) and "name" in map(snake, document):
        document = [document]
    if isinstance(document, dict):
        document = [{"name": name, "traits": traits} for name, traits in document.items()]
    if not isinstance(document, list):
        raise InputError(f"{file} must hold a list of personas, or an object of them by name.")
    for place, entry in enumerate(document, 1):
        fields = {snake(key): value for key, value in entry.items()} if isinstance(entry, dict) else {}
        name = fields.pop("name", None)
        yield place, name, fields["traits"] if list(fields) == ["traits"] else fields
