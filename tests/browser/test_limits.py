"""What the page says when the lab's real limits are reached."""

import pytest
from playwright.sync_api import expect

from support.browser import refused, watched_page
from support.checkpoints import TRUSTED, keyword_model
from support.server import serving


@pytest.fixture(scope="module")
def strict_url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strict")
    keyword_model(folder / "slow", delay=0.3)
    limits = {"max_body_bytes": 3000, "max_decide_seconds": 0.1}
    with serving(models_dir=folder, load_order="slow", trusted_modeling_sha256=TRUSTED, **limits) as url:
        yield url


@pytest.fixture
def page(browser, strict_url):
    with watched_page(browser, base_url=strict_url) as page:
        yield page


def test_a_request_that_is_too_large_is_refused_in_plain_words_and_kept(page):
    page.goto("/#/decision?new=1")
    page.get_by_label("State").fill("word " * 700)
    with refused(page, 413):
        page.get_by_role("button", name="Decide", exact=True).click()
    expect(page.get_by_role("alert")).to_have_text("That is larger than 3,000 bytes, which is the limit.")
    expect(page.get_by_label("State")).to_have_value("word " * 700)


def test_a_scoreboard_that_runs_out_of_time_is_not_complete_and_blames_no_model(page):
    page.goto("/#/scoreboard?group=environments")  # its 18 demos need 5.4 s, and get 1.5 s
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("The lab’s time limit ended this run")
    for untrue in ("The scoreboard is complete", "failed to answer"):
        expect(page.get_by_text(untrue)).to_have_count(0)
    expect(page.locator(".score-range")).to_have_count(0)
