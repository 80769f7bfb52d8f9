import json
import re
from urllib.parse import urlencode

import httpx
from playwright.sync_api import expect

from decisionlab.datasets import load_demos
from support.browser import MARKUP, PHONE, accessibility_faults, refused, requests_during, scrolls_sideways
from support.server import wait_until

TEAM = {"type": "choice", "instructions": "Who handles this?", "criteria": {"bug": "crash", "sales": "price"}}


def write_json(page, text):
    page.goto("/#/decision?new=1")
    page.get_by_role("radio", name="JSON").check()
    page.get_by_label("Decision as JSON").fill(text if isinstance(text, str) else json.dumps(text))


def decide(page):
    """Press Decide, and return what was asked."""
    with page.expect_request("**/api/stream") as asked:
        page.get_by_role("button", name="Decide", exact=True).click()
    return asked.value.post_data_json["decisions"][0]


def row_of(page, model):
    return page.locator(".verdict-card").first.get_by_role("row").filter(has_text=model)


def test_a_bookmarked_demo_shows_the_labs_answers_and_rescores_with_no_request(page, lab_url):
    demo = load_demos()[0].wire()
    results = httpx.post(f"{lab_url}/api/decide", json=demo | {"models": ["alpha"]}).json()["results"]
    answer = next(iter(results["alpha"]["answers"].values()))
    page.goto(f"/#/decision?demo={demo['id']}&threshold=0")
    expect(page.get_by_text("model-labelled")).to_be_visible()
    alpha = row_of(page, "alpha")
    expect(alpha.get_by_role("rowheader")).to_have_text("alpha")
    for text in (answer["choice"], f"{answer['top_prob']:.6f}"[:5], " ms", "Act"):
        expect(alpha).to_contain_text(text)
    expect(page.locator(".badge", has_text="Reference")).to_have_count(len(demo["references"]))
    assert accessibility_faults(page) == []

    with requests_during(page) as requests:
        page.get_by_label("Threshold").fill("1")
        expect(alpha).to_contain_text("Defer")
        page.get_by_label("Confidence means").select_option("Entropy")
        expect(alpha).to_contain_text(f"{answer['entropy_conf']:.6f}"[:5])
    assert requests == []
    assert page.url.endswith("threshold=1&measure=entropy_conf")

    page.get_by_role("button", name="Switch between light and dark").click()
    page.set_viewport_size(PHONE)
    assert page.evaluate("getComputedStyle(document.documentElement).colorScheme") == "dark"
    assert not scrolls_sideways(page)
    assert accessibility_faults(page) == []


def test_an_edited_demo_loses_its_references_and_survives_a_reload(page):
    page.goto("/")
    state = page.get_by_label("State")
    expect(page.get_by_text("model-labelled")).to_be_visible()
    original = state.input_value()
    state.fill("The price is too high")
    expect(page.get_by_text("The decision has changed")).to_be_visible()
    page.reload()
    assert decide(page)["state"] == "The price is too high"
    expect(row_of(page, "alpha")).to_contain_text(" ms")
    expect(page.locator(".badge", has_text="Reference")).to_have_count(0)
    page.get_by_role("button", name="Reset").click()
    expect(state).to_have_value(original)
    page.get_by_role("button", name="Undo").click()
    expect(state).to_have_value("The price is too high")

    page.get_by_role("link", name="Next: Your data").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Your data")
    page.get_by_role("link", name="Decision", exact=True).click()
    expect(state).to_have_value("The price is too high")
    page.get_by_label("Threshold").fill("0.3")
    page.goto(f"/#/decision?demo={load_demos()[0].case.id}")
    expect(state).to_have_value(original)
    expect(page.get_by_label("Threshold")).to_have_value("0.8")
    page.get_by_label("Demo", exact=True).select_option(label="Draft: The price is too high")
    expect(state).to_have_value("The price is too high")


def test_invalid_input_survives_a_reload_and_a_second_decision(page):
    page.goto("/#/decision?new=1")
    for label, text in {"Label of option 1": "same", "Label of option 2": "same", "State": "typed later"}.items():
        page.get_by_label(label).fill(text)
    page.reload()
    expect(page.get_by_label("State")).to_have_value("typed later")
    page.get_by_role("button", name="Write your own").click()
    expect(page.get_by_label("State")).to_have_value("")
    page.get_by_role("radio", name="JSON").check()
    page.get_by_label("Decision as JSON").fill('{"state": 1.50, "quest')
    page.reload()
    expect(page.get_by_label("Decision as JSON")).to_have_value('{"state": 1.50, "quest')
    page.go_back()
    expect(page.get_by_label("Label of option 2")).to_have_value("same")


def test_answers_are_in_the_users_own_numbers_and_an_empty_state_is_deferred(page):
    levels = json.dumps({"type": "score", "criteria": [1, 2, 3, 4, 5]})
    price = '{"type": "choice", "criteria": [1.00, 2.50]}'
    write_json(page, f'{{"state": " ", "questions": {{"{"long" * 40}": {levels}, "price": {price}}}}}')
    page.get_by_label("Threshold").fill("0")
    decide(page)
    expect(row_of(page, "alpha")).to_contain_text("Mean 3.0")
    expect(row_of(page, "alpha")).to_contain_text("Always deferred. The state is empty")
    expect(row_of(page, "alpha").locator(".badge")).to_have_text("Defer")
    prices = page.locator(".verdict-card").last
    expect(prices.locator(".option-name")).to_have_text(["1.00", "2.50"])
    expect(prices.get_by_role("img", name="alpha")).to_have_text(["50%", "50%"])
    page.set_viewport_size(PHONE)
    assert not scrolls_sideways(page)


def test_a_refusal_points_at_its_field_and_no_field_hides_behind_the_decide_bar(page):
    many = TEAM | {"criteria": [f"team {number}" for number in range(12)]}
    page.add_init_script("delete Navigator.prototype.clipboard")  # as over plain HTTP
    page.set_viewport_size(PHONE)
    page.goto("/#/decision?" + urlencode({"json": json.dumps({"state": "crash", "questions": {"team": many}})}))
    page.get_by_role("button", name="Copy link").click()
    assert "json=" in page.get_by_label("Text to copy").input_value()

    page.locator(".question-editor summary").click()
    for number in range(1, 13):
        option = page.get_by_label(f"Label of option {number}", exact=True)
        option.focus()
        box = option.bounding_box()
        assert box["y"] + box["height"] <= page.locator(".card-footer").bounding_box()["y"]

    page.get_by_label("Type").select_option("Yes or no")
    page.get_by_label("Instructions").fill("")
    with refused(page, 422):
        decide(page)
    expect(page.get_by_role("alert")).to_contain_text("A yes-or-no question needs instructions")
    expect(page.get_by_label("Instructions")).to_be_focused()


def test_an_address_that_points_to_nothing_has_a_way_back(page):
    page.goto("/#/decision?json=%7B%22sta")
    expect(page.get_by_role("alert")).to_contain_text("This link holds no decision")
    for address, view, shown in [
        ("decision?run=gone&case=1", "Decision", "What to decide"),
        ("survey?bundle=gone", "Survey", "Run the survey"),
    ]:
        with refused(page, 404):
            page.goto(f"/#/{address}")
        page.get_by_role("link", name=f"Back to {view}").click()
        expect(page.get_by_text(shown)).to_be_visible()


def test_a_decision_can_be_written_and_asked_by_keyboard_alone(page):
    def tab_to(target):
        for _ in range(30):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        raise AssertionError(f"Tab never reaches {target}")

    page.goto("/#/decision?new=1")
    expect(page.get_by_label("State")).to_be_visible()
    tab_to(page.get_by_role("button", name="Skip to the content"))
    page.keyboard.press("Enter")
    for label, text in {"State": "a crash", "Label of option 1": "price", "Label of option 2": "crash"}.items():
        tab_to(page.get_by_label(label))
        page.keyboard.insert_text(text)
    tab_to(page.get_by_role("button", name="Move option 2 up"))
    page.keyboard.press("Enter")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".option-name")).to_have_text(["crash", "price"])
    expect(row_of(page, "alpha").locator(".answer")).to_have_text("crash")
    tab_to(page.get_by_label("Threshold"))
    page.keyboard.press("End")
    expect(row_of(page, "alpha")).to_contain_text("Defer")


def test_integer_like_options_keep_their_order_through_form_request_and_link(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    criteria = {"30": "slow", "2": "quick", "x": "never", "10": "soon"}
    write_json(page, {"state": "quick", "questions": {"9": TEAM | {"criteria": criteria}, "1": TEAM}})
    page.get_by_role("radio", name="Form").check()
    questions = decide(page)["questions"]
    assert (list(questions), list(questions["9"]["criteria"])) == (["9", "1"], list(criteria))
    page.get_by_role("button", name="Copy link").click()
    page.goto(wait_until(lambda: re.match(".*json=.*", page.evaluate("navigator.clipboard.readText()")))[0])
    expect(page.locator(".option-name")).to_have_text([*criteria, "bug", "sales"])


def test_markup_shows_as_text(page):
    question = {"type": "choice", "instructions": MARKUP, "criteria": {MARKUP: MARKUP, "plain": None}}
    write_json(page, {"state": MARKUP, "questions": {MARKUP: question, "constructor": TEAM}})
    page.get_by_role("radio", name="Form").check()
    decide(page)
    expect(page.get_by_label("State")).to_have_value(MARKUP)
    expect(row_of(page, "alpha").locator(".answer")).to_have_text(MARKUP)
    expect(page.locator("main img, main b")).to_have_count(0)


def test_bad_input_is_refused_by_name_and_stays_as_typed(page):
    repeated = '{"state": "", "questions": {"q": {"type": "choice", "criteria": {"a": "1", "a": "2"}}}}'
    write_json(page, repeated)
    page.get_by_role("radio", name="Form").click()
    expect(page.get_by_role("alert")).to_have_text("The key “a” is repeated.")
    expect(page.get_by_role("radio", name="JSON")).to_be_checked()
    expect(page.get_by_label("Decision as JSON")).to_have_value(repeated)

    page.get_by_label("Decision as JSON").fill(repeated.replace(', "a": "2"', ""))
    with refused(page, 422):
        decide(page)
    expect(page.get_by_role("alert")).to_contain_text("It needs at least two options.")

    page.goto("/#/decision?demo=none")
    expect(page.get_by_role("alert")).to_contain_text("There is no demo “none”.")


def test_a_state_cut_short_is_deferred_and_a_failure_spoils_no_other_answer(page):
    write_json(page, {"state": "crash " * 500, "questions": {"team": TEAM}})
    page.get_by_label("Threshold").fill("0")
    decide(page)
    expect(row_of(page, "beta")).to_contain_text("Always deferred. Read only 400")
    expect(row_of(page, "beta").locator(".badge")).to_have_text("Defer")
    expect(row_of(page, "alpha").locator(".badge")).to_have_text("Act")

    page.get_by_label("Decision as JSON").fill(json.dumps({"state": "kaboom price", "questions": {"team": TEAM}}))
    decide(page)
    expect(page.get_by_role("alert")).to_contain_text("beta could not answer")
    expect(row_of(page, "alpha").locator(".answer")).to_have_text("sales")
