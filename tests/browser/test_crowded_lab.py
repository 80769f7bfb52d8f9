"""Setup, and the other views under strain, in a lab with many models of which several are at fault."""

import hashlib
import json
import os
import re
import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

import httpx
import pytest
from playwright.sync_api import expect

from support.browser import (
    PHONE,
    accessibility_faults,
    dropped,
    has_lost_focus,
    poll_status,
    requests_during,
    scrolls_sideways,
    watched_page,
)
from support.checkpoints import TRUSTED, keyword_model
from support.mock_http import Reply, mock_server
from support.providers import openai
from support.server import serving

QUICK = ["a", "b", "c", "d", "e", "f"]
IN_FIRST_DEMO = "payroll"
FOLDER = "&lt;b&gt;" if os.name == "nt" else "<img src=x onerror=alert(1)>"
WAITS_WHILE_HELD = """
def decide(*arguments, decide=decide):
    while Path({flag!r}).exists():
        time.sleep(0.02)
    return decide(*arguments)
"""


def only_greets(request):
    return openai(request) if "Is this a greeting?" in json.dumps(request.body) else Reply({})


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crowd")
    for seed, name in enumerate(QUICK):
        keyword_model(folder / name, seed=seed, noise=0.5, throws_on=IN_FIRST_DEMO if name == "f" else "")
    code = keyword_model(folder / "slow", delay=0.5) / "arthur_modeling.py"
    code.write_bytes(code.read_bytes() + WAITS_WHILE_HELD.format(flag=str(folder.with_suffix(".held"))).encode())
    trusted = f"{TRUSTED},{hashlib.sha256(code.read_bytes()).hexdigest()}"
    (keyword_model(folder / "untrusted") / "arthur_modeling.py").write_text("# changed", encoding="utf-8")
    order = ",".join([*QUICK, "slow", "untrusted", "chat"])
    local = {"models_dir": folder, "load_order": order, "trusted_modeling_sha256": trusted}
    with mock_server(only_greets) as far, serving(api_base_url=far.url, model_name="far", **local) as url:
        yield folder, url


@pytest.fixture
def page(browser, crowd):
    with watched_page(browser, base_url=crowd[1]) as page:
        yield page


@contextmanager
def slow_held(crowd):
    """The model `slow` gives no answer inside this block, however long the block takes."""
    (flag := crowd[0].with_suffix(".held")).touch()
    try:
        yield
    finally:
        flag.unlink()


def tick(page, keys):
    expect(page.get_by_role("checkbox").first).to_be_visible()
    for box in page.get_by_role("checkbox").all():
        box.set_checked(box.get_attribute("value") in keys)


def jobs(page):
    return page.get_by_role("complementary", name="Jobs")


def test_setup_gives_facts_causes_and_remedies_and_a_retry_that_works(page, crowd):
    keyword_model(crowd[0] / FOLDER)
    page.goto("/#/setup")
    cards = page.get_by_role("article")
    for text in ("Ready", "Device", "Precision", "Load time", "How it defines confidence"):
        expect(cards.first).to_contain_text(text)
    untrusted = cards.filter(has_text="untrusted")
    expect(untrusted).to_contain_text("Failed")
    expect(untrusted).to_contain_text("TRUSTED_MODELING_SHA256=")
    added = cards.filter(has_text=FOLDER)
    expect(added).to_contain_text("Left out")
    assert accessibility_faults(page) == []
    page.set_viewport_size(PHONE)
    assert not scrolls_sideways(page)

    keyword_model(crowd[0] / "untrusted")
    untrusted.get_by_role("button", name="Retry").click()
    expect(untrusted).to_contain_text("Ready")
    assert not has_lost_focus(page)
    added.get_by_role("button", name="Load").click()
    expect(added).to_contain_text("Ready")
    assert not has_lost_focus(page)
    expect(page.locator("main img")).to_have_count(0)
    (crowd[0] / FOLDER).rename(crowd[0] / "renamed")
    os.truncate(keyword_model(crowd[0] / "copying") / "arthur_modeling.py", 100)
    poll_status(page)
    expect(cards.filter(has_text="renamed")).to_have_count(1)
    expect(added).to_have_count(0)
    copying = cards.filter(has_text="copying")
    copying.get_by_role("button", name="Load").click()
    expect(copying).to_contain_text("Failed")
    keyword_model(crowd[0] / "copying")
    copying.get_by_role("button", name="Retry").click()
    expect(copying).to_contain_text("Ready")
    shutil.rmtree(crowd[0] / "copying")
    poll_status(page)
    expect(copying).to_have_count(0)


def test_six_models_and_forty_options_stay_short_and_answers_come_one_by_one(page, crowd):
    questions = {"pick": {"type": "choice", "criteria": [f"word{number}" for number in range(40)]}}
    page.set_viewport_size(PHONE)
    page.goto("/#/decision?" + urlencode({"json": json.dumps({"state": "word37", "questions": questions})}))
    tick(page, [*QUICK[:5], "slow"])
    expect(page.get_by_text("6 of 6 agree")).to_be_visible()
    with slow_held(crowd):
        page.get_by_role("button", name="Decide", exact=True).click()
        expect(page.locator(".answers tbody tr")).to_contain_text([*["word37"] * 5, "Deciding"])
    expect(page.get_by_text("6 of 6 agree")).to_be_visible()
    expect(page.locator(".option")).to_have_count(5)
    page.get_by_text("35 more").click()
    expect(page.locator(".bar")).to_have_count(6 * 40)
    assert not scrolls_sideways(page)

    looks = page.locator(".answers .marker").evaluate_all(
        "(markers) => markers.map((marker) => [getComputedStyle(marker).fill, marker.getAttribute('d')])"
    )
    assert [len(set(kind)) for kind in zip(*looks, strict=True)] == [6, 6]


def test_a_scoreboard_shows_failures_and_can_be_cancelled(page):
    page.goto("/#/scoreboard")
    tick(page, ["f", "slow"])
    page.get_by_role("button", name="Run", exact=True).click()
    expect(jobs(page).get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_text("f failed to answer")).to_be_visible()
    page.get_by_role("main").get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("Cancelled after")).to_be_visible()
    assert not has_lost_focus(page)
    expect(page.locator(".headline")).to_have_text("Standings so far")
    expect(page.get_by_role("rowheader", name="Failed to answer")).to_be_visible()


def test_a_remote_model_is_asked_only_after_a_tick_that_a_reload_forgets(page):
    with page.expect_request("**/api/stream") as asked:
        page.goto("/")
    assert "chat" not in asked.value.post_data_json["models"]
    remote = page.get_by_role("checkbox", name="data leaves this machine")
    with requests_during(page) as requests:
        remote.check()
        expect(page.get_by_text("The models have changed")).to_be_visible()
    assert requests == []
    page.get_by_role("button", name="Decide again").click()
    expect(page.get_by_role("alert").filter(has_text="far")).to_contain_text("could not answer")
    expect(page.locator(".answers").first.locator(".answer").first).to_be_visible()
    page.reload()
    expect(remote).not_to_be_checked()


def test_a_job_shows_in_every_view_and_after_a_reload_and_can_be_cancelled(page):
    page.goto("/#/survey")
    tick(page, ["slow"])
    page.get_by_label("Name").fill("Slow one")
    page.get_by_role("button", name="Run the survey").click()
    expect(jobs(page)).to_contain_text("Asking")
    page.get_by_role("link", name="Setup", exact=True).click()
    page.reload()
    expect(jobs(page)).to_contain_text("Asking")
    page.set_viewport_size(PHONE)
    assert accessibility_faults(page) == []
    assert not scrolls_sideways(page)
    jobs(page).get_by_role("link", name="Survey: Slow one").click()
    expect(page.get_by_role("main").get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_role("button", name="Run the survey")).to_be_disabled()
    jobs(page).get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("Cancelled. Nothing was saved.")).to_be_visible()
    expect(jobs(page)).to_be_hidden()
    assert not has_lost_focus(page)


def test_a_cancelled_play_shows_its_own_settings_and_resumes_past_a_lost_poll(page, crowd):
    page.goto("/#/environments?env=debugml&task=stability_optimization")
    tick(page, ["slow", None])  # a built-in policy's box has no value of its own
    page.get_by_label("Seeds").fill("2")
    with slow_held(crowd):
        page.get_by_role("button", name="Play", exact=True).click()
        with page.expect_response("**/cancel"):
            page.get_by_role("main").get_by_role("button", name="Cancel").click()
    expect(page.get_by_text(re.compile(r"stopped with \d of 8 episodes finished"))).to_be_visible()
    page.evaluate("sessionStorage.clear()")
    page.reload()
    expect(page.get_by_label("Debug a pipeline")).to_be_checked()
    expect(page.get_by_label("Seeds")).to_have_value("2")
    with slow_held(crowd):
        with dropped(page, "**/api/jobs/*"):
            page.get_by_role("button", name="Resume").click()
        expect(page.get_by_role("button", name="Resume")).to_have_count(0)
        page.goto("/#/setup")
    jobs(page).get_by_role("link", name="See the result").click()
    expect(page.locator(".headline")).to_contain_text("The oracle scores 1.00")
    expect(jobs(page)).to_be_hidden()


def test_a_job_that_another_program_starts_shows_in_the_frame_and_can_be_cancelled(page, crowd):
    page.goto("/#/setup")
    expect(page.get_by_role("article").first).to_be_visible()
    with slow_held(crowd):
        httpx.post(f"{crowd[1]}/api/surveys", json={"models": ["slow"]}).raise_for_status()
        page.evaluate("dispatchEvent(new Event('focus'))")  # as on coming back from a terminal
        expect(jobs(page)).to_contain_text("Survey, started elsewhere")
        page.reload()
        jobs(page).get_by_role("button", name="Cancel").click()
        expect(jobs(page)).to_contain_text("Cancelling")
    expect(jobs(page)).to_contain_text("Cancelled")
    expect(jobs(page).get_by_role("link", name="Open")).to_have_attribute("href", "#/survey")
    jobs(page).get_by_role("button", name="Dismiss").click()
    expect(jobs(page)).to_be_hidden()


def test_a_cancelled_play_keeps_its_finished_episodes(page, crowd):
    plan = {"env": "debugml", "tasks": ["stability_optimization"], "policies": ["naive", "slow"], "seeds": 2}
    with slow_held(crowd):
        run_id = httpx.post(f"{crowd[1]}/api/plays", json=plan).json()["run_id"]
        page.goto(f"/#/environments/{run_id}")
        expect(page.get_by_text("going on elsewhere, with 2 of 4 episodes finished")).to_be_visible()
        jobs(page).get_by_role("button", name="Cancel").click()
        expect(jobs(page)).to_contain_text("Cancelling")
    expect(page.get_by_text("stopped with 2 of 4 episodes finished and kept")).to_be_visible()
