"""A local model beside a remote one that limits its rate, is slow, or is down."""

import re
import threading

import pytest
from playwright.sync_api import expect

from support.browser import accessibility_faults, poll_status, watched_page
from support.checkpoints import TRUSTED, keyword_model
from support.mock_http import Reply, mock_server
from support.providers import jev
from support.server import serving, wait_until
from support.tickets import write_tickets

ROWS = [(f"{team} ticket number {word}", team) for word in "abcdef" for team in ("billing", "login")]


@pytest.fixture
def far():
    with mock_server(jev) as far:
        yield far


@pytest.fixture
def page(browser, far, tmp_path):
    keyword_model(tmp_path / "models/near")
    (listed := tmp_path / "models.toml").write_text(f'[far]\ntype = "systemone"\nurl = "{far.url}"\n')
    lab = serving(models_file=listed, trusted_modeling_sha256=TRUSTED)
    with lab as url, watched_page(browser, base_url=url) as page:
        yield page


def choose_file(page, rows):
    page.goto("/#/data")
    page.get_by_label("File", exact=True).set_input_files(write_tickets(rows=rows))


def rows_sent(far):
    return sum("ticket number" in str(request.body) for request in far.requests)


def test_a_remote_model_is_asked_only_with_consent_and_its_delays_show(page, far):
    card, dialog = page.get_by_role("article").filter(has_text=far.url.rpartition("/")[2]), page.get_by_role("dialog")
    page.goto("/#/setup")
    expect(card).to_contain_text("Not contacted yet")
    assert far.requests == []

    choose_file(page, ROWS)
    page.get_by_role("checkbox", name="data leaves this machine").check()
    page.get_by_role("button", name="Run", exact=True).click()
    expect(dialog).to_contain_text("12 calls")
    assert accessibility_faults(page) == []
    dialog.get_by_role("button", name="Cancel").click()
    assert rows_sent(far) == 0

    far.respond = lambda _: Reply({}, 429, {"Retry-After": 2})
    page.get_by_role("button", name="Run", exact=True).click()
    dialog.get_by_role("button", name="Send and run").click()
    page.wait_for_url("**/runs/*")
    report = page.url
    page.get_by_role("link", name="Setup", exact=True).click()

    def shows_the_limit():
        poll_status(page)
        return "Rate limit: waits" in card.inner_text()

    wait_until(shows_the_limit)
    far.respond = jev
    page.goto(report)
    expect(page.get_by_role("group", name="What was tested")).to_contain_text("1,056 tokens in and 36 out")

    # A slow teacher holds a training open across a reload.
    answering = threading.Event()
    far.respond = lambda request: answering.wait(120) and jev(request)
    choose_file(page, [*ROWS, ("one more about billing", "")])
    page.get_by_label("Learner").select_option("arthur tiny")
    page.get_by_label("Where a label is missing").select_option("far")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.get_by_role("main").get_by_role("progressbar")).to_be_visible()
    page.reload()
    expect(page.get_by_role("complementary", name="Jobs")).to_contain_text("Training")
    expect(page.get_by_role("button", name="Train", exact=True)).to_be_disabled()
    answering.set()
    expect(page.locator(".notice.good")).to_contain_text("has joined the lab")

    far.respond = lambda _: Reply({}, 401)
    choose_file(page, [(f"another {text}", team) for text, team in ROWS[:2]])
    page.get_by_role("checkbox", name="data leaves this machine").check()
    page.get_by_role("button", name="Run", exact=True).click()
    dialog.get_by_role("button", name="Send and run").click()
    expect(page.get_by_text("far failed on 2 of 2 answers").first).to_be_visible()


def test_a_survey_and_a_play_say_how_many_calls_they_send(page, far):
    dialog, run = page.get_by_role("dialog"), page.get_by_role("button", name="Run the survey")
    page.goto("/#/survey")
    page.get_by_role("checkbox", name="data leaves this machine").check()
    run.click()
    expect(dialog).to_contain_text("This sends 60 calls to 127.0.0.1")
    dialog.get_by_role("button", name="Cancel").click()
    expect(run).to_be_enabled()
    assert not [request for request in far.requests if "token" in str(request.body)]
    run.click()
    dialog.get_by_role("button", name="Send and run").click()
    expect(page.locator(".heat-map")).to_have_count(2)
    assert sum("token" in str(request.body) for request in far.requests) == 60

    answering = threading.Event()
    far.respond = lambda request: answering.wait(120) and jev(request)
    page.goto("/#/environments?env=debugml")
    page.get_by_label("Seeds").fill("1")
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.locator(".notice")).to_have_text(re.compile(r"This sends at most \d+ calls to 127\.0\.0\.1"))
    answering.set()
    expect(page.locator(".headline")).to_contain_text("The oracle scores 1.00")
