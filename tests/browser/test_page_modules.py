"""The page's pure modules, run in the browser that runs them for users."""

import json
import random
import re
from pathlib import Path

import pytest

from decisionlab.datasets import load_demos
from decisionlab.decisions import RUN_LIMITS, parse_decision
from decisionlab.decisions.formatting import number, percent
from support.browser import watched_page

SCORES = json.loads((Path(__file__).parents[1] / "data/agentic_score.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def call(browser, lab_url):
    """`call("lib/json.js", "m.parseJson(x)", x)` works out an expression over a module `m` and an argument `x`."""
    with watched_page(browser, base_url=lab_url) as page:
        page.goto("/#/nowhere")
        yield lambda module, expression, x=None: page.evaluate(
            f"async (x) => {{ const m = await import('/static/{module}'); return {expression} }}", x
        )


@pytest.mark.parametrize("row", SCORES, ids=lambda row: row["name"])
def test_the_agentic_use_score_equals_pythons(call, row):
    found = call("lib/agentic.js", "m.agenticScore(m.itemsOf(x.cases, x.cases.map((one) => one.result)), x)", row)
    if row["expected"] is None:
        assert found is None
    else:
        assert found["score"] == pytest.approx(row["expected"]["score"], abs=1e-5)
        assert found["rates"] == pytest.approx(row["expected"]["rates"], abs=1e-5)


def random_json(rng, depth=0):
    words = ["0", "7", "10", "007", "-1", "a", "", "1:2", '"3":', "\\", "é😀", "__proto__", "constructor", "toJSON"]
    if depth == 3 or (depth and rng.random() < 0.3):
        return rng.choice([*words, 1, -2.5, True, None])
    if rng.random() < 0.25:
        return [random_json(rng, depth + 1) for _ in range(rng.randrange(4))]
    return {key: random_json(rng, depth + 1) for key in rng.sample(words, rng.randrange(6))}


@pytest.mark.parametrize("parser", ["parseJson", "parseVerbatim"])
def test_json_comes_back_in_its_own_order(call, parser):
    values = [random_json(random.Random(seed)) for seed in range(200)]
    texts = [json.dumps(value, indent=index % 2 or None) for index, value in enumerate(values)]
    written = call("lib/json.js", f"x.map((text) => JSON.stringify(m.{parser}(text)))", texts)
    assert written == [json.dumps(value, ensure_ascii=False, separators=(",", ":")) for value in values]


def test_numbers_in_a_state_keep_their_spelling(call):
    text = '{"price":120.0,"id":12345678901234567890,"count":3}'
    assert call("lib/json.js", "JSON.stringify(m.parseVerbatim(x))", text) == text


def test_the_form_changes_no_decision(call):
    unusual = {
        "ranked": {"type": "Choice", "criteria": {"10": None, "2": {"means": ["two"]}, "1": "one"}},
        "listed": {"type": "choice", "instructions": {"task": "pick"}, "criteria": [3, "b", 1.0]},
        "levels": {"type": "score", "criteria": [0, {"level": "high"}]},
        "worded": {"type": "noul", "criteria": {"False": "calm"}, "labels": {"true": "Y", "false": "N"}},
    }
    decisions = [demo.case.decision.wire() for demo in load_demos()] + [{"state": '{"a": 1}', "questions": unusual}]
    there_and_back = "JSON.stringify(m.fromText(x).map((one) => m.toDecision(m.toFields(one))))"
    after = json.loads(call("views/decision/fields.js", there_and_back, json.dumps(decisions)))

    def as_the_lab_reads(items):
        return [json.dumps(parse_decision(one["state"], one["questions"], RUN_LIMITS).wire()) for one in items]

    assert as_the_lab_reads(after) == as_the_lab_reads(decisions)


@pytest.mark.parametrize(
    ("expression", "shown"),
    [
        ("percent(0.9996)", ">99%"),
        ("percent(0.0004)", "<1%"),
        ("percent(1)", "100%"),
        ("percent(null)", "–"),
        ("confidence(0.7999)", "0.79"),
        ("confidence(0.29)", "0.29"),
        ("number(-0.001, 1)", "0.0"),
        ("milliseconds(999.7)", "1.00 s"),
        ("duration(7190)", "2 h 0 min"),
    ],
)
def test_rounding_never_misleads(call, expression, shown):
    assert call("lib/format.js", f"m.{expression}") == shown


def test_the_page_and_python_round_alike(call):
    values = [1.25, 0.125, 2.5, 1.005, 1234.5, 0.9996, 0.0004, 0, 1, *(n / 400 for n in range(400))]
    shown = call("lib/format.js", "x.map((v) => [0, 1, 2].flatMap((d) => [m.number(v, d), m.percent(v, d)]))", values)
    assert shown == [[write(value, digits) for digits in range(3) for write in (number, percent)] for value in values]
    assert (number(1.25, 1), percent(1 / 8)) == ("1.3", "13%")


def test_on_a_space_the_hubs_headers_go_with_a_post(browser):
    """Both hosts are mocks: every request is answered here."""
    static = Path(__file__).parents[2] / "app/static"
    hub = """<iframe src="https://lab.hf.space/"></iframe><script>onmessage = ({data, source, ports}) =>
        data === "zerogpu-headers" ? ports[0].postMessage({"X-IP-Token": "visitor"})
        : (source.postMessage(data, "*"), source.postMessage("offered", "*"))</script>"""
    space = """<script type="module">import {post} from "./lib/api.js";
        onmessage = async ({data}) => data === "offered" && document.body.append(await post("/api/token"))</script>"""
    pages = {"https://huggingface.co/": hub, "https://lab.hf.space/": space}

    def answer(route, request):
        if request.url in pages:
            return route.fulfill(body=pages[request.url], content_type="text/html")
        if request.method == "POST":
            return route.fulfill(json=f"token: {request.headers.get('x-ip-token')}")
        return route.fulfill(path=static / request.url.removeprefix("https://lab.hf.space/"))

    with watched_page(browser, offline=True) as page:
        page.route("**/*", answer)
        page.goto("https://huggingface.co/")
        assert page.frame_locator("iframe").get_by_text("token:").inner_text() == "token: visitor"


def test_the_labs_sentences_lose_their_flags_and_show_commands_as_code(call):
    shown = "m.prose(x).map((part) => part.outerHTML ?? part).join('')"
    assert call("ui/feedback.js", shown, "Pick one (--sheet), or `run` it.") == "Pick one, or <code>run</code> it."


@pytest.mark.parametrize(
    ("second", "warned"), [((40, 11), True), ((40, 20), False), ((11, 0), False), ((0, 0), False)], ids=str
)
def test_a_first_place_is_questioned_when_another_model_acts_more_with_no_more_error(call, second, warned):
    ranking = [{"key": "shy", "acted": 11, "wrong": 4}, {"key": "bold", "acted": second[0], "wrong": second[1]}]
    text = call("views/scoreboard/ranking.js", "m.firstPlaceWarning(x)?.textContent ?? ''", ranking)
    assert (
        bool(re.search(r"bold ranks below shy.*\(40 against 11\).*\(28% against 36%\)", text)) == bool(text) == warned
    )
