import re

import httpx
import pytest
from playwright.sync_api import expect

from support.browser import PHONE, accessibility_faults, scrolls_sideways


def lane(page, name):
    return page.get_by_role("region", name=re.compile(name))


def test_the_first_look_follows_the_task_and_its_options(page):
    page.goto("/#/environments?env=ceo_brief&task=hard_brief")
    naive, oracle = lane(page, "naive"), lane(page, "oracle")
    expect(naive).to_contain_text("Failure · 0.26")
    expect(naive.locator(".expert.missed")).to_have_count(3)
    oracle.get_by_role("button", name="Step 2: consult finance").click()
    expect(oracle.locator(".expert.lit")).to_have_count(2)
    page.get_by_role("button", name="Next step").click()
    expect(oracle.locator(".paper li")).to_have_count(3)
    assert accessibility_faults(page) == []
    page.get_by_label("Safety net").check()
    page.get_by_label("RAG").check()
    expect(naive).to_contain_text("Success · 0.94")
    expect(naive).to_contain_text("PEOPLE-1")


@pytest.mark.parametrize(
    ("title", "finished"), [("Debug a pipeline", ".knob.sound"), ("Release a model", ".sheet:not(.sealed)")]
)
def test_a_play_trades_hand_offs_for_score_and_survives_a_reload(page, title, finished):
    page.goto("/#/environments")
    page.get_by_label(title).check()
    page.get_by_label("Seeds").fill("3")
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.locator(".headline")).to_contain_text("The oracle scores 1.00")
    expect(lane(page, "alpha").locator(".reward").first).to_be_visible()
    expect(lane(page, "alpha").locator(".reward.handed")).to_have_count(0)
    page.get_by_role("slider").press("End")
    page.reload()
    if title == "Debug a pipeline":  # a release has steps with one option, at which any model is sure
        expect(page.locator(".headline")).to_contain_text(re.compile("alpha.* off every step"))
    expect(page.get_by_role("img", name=re.compile(r"alpha.*scores 1\.00 with [1-9]"))).to_be_visible()
    expect(lane(page, "alpha").locator(".reward.handed").first).to_be_visible()
    expect(lane(page, "alpha").locator(finished)).to_have_count(3)
    page.set_viewport_size(PHONE)
    assert accessibility_faults(page) == []
    assert not scrolls_sideways(page)


def test_watching_starts_from_the_beginning_and_a_step_opens_as_a_decision(page):
    page.goto("/#/environments?env=debugml")
    expect(lane(page, "oracle")).to_contain_text("Success")
    page.clock.install()
    page.get_by_role("button", name="Watch").click()
    page.clock.run_for(60_000)
    expect(lane(page, "oracle")).to_contain_text("Success")
    expect(page.get_by_role("button", name="Watch")).to_be_visible()
    lane(page, "oracle").get_by_role("button", name="Step 1").click()
    lane(page, "oracle").get_by_role("link", name="Open this step").click()
    expect(page.get_by_role("textbox").first).to_have_value(re.compile("The inputs are not scaled"))


def test_an_episode_that_runs_out_of_steps_says_so(page, lab_url):
    plan = {"env": "ceo_brief", "tasks": ["easy_brief"], "policies": ["alpha"], "seeds": 1}
    page.goto(f"/#/environments/{httpx.post(f'{lab_url}/api/plays', json=plan).json()['run_id']}")
    expect(lane(page, "alpha")).to_contain_text("No steps are left")
    expect(lane(page, "alpha").locator(".paper .badge")).to_have_text("Out of steps")
