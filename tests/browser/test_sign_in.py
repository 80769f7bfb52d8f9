"""A lab with a key, in the page."""

from playwright.sync_api import expect

import decisionlab
from support.browser import accessibility_faults, refused, watched_page
from support.server import serving
from support.tickets import add_models, write_tickets

KEY = "the-owners-own-key"


def test_the_page_asks_for_the_key_once_and_then_streams_and_downloads_work(browser, monkeypatch):
    add_models(monkeypatch, good={})
    run_id = decisionlab.run(write_tickets(), "good")["run_id"]
    with serving(dlab_key=KEY) as url, watched_page(browser, base_url=url) as page:
        page.goto("/")
        dialog = page.get_by_role("dialog", name="Sign in")
        expect(dialog.get_by_label("key")).to_be_focused()
        assert accessibility_faults(page) == []
        dialog.get_by_role("button", name="Continue as a visitor").click()
        expect(dialog).to_have_count(0)
        page.goto("/#/survey")
        page.get_by_text("Your own personas and scenarios").click()
        page.get_by_label("Try them on the mock").check()
        page.get_by_role("button", name="Run the survey").click()
        with page.expect_download() as table:
            page.get_by_role("link", name="Table as CSV").click()
        assert len(table.value.path().read_text(encoding="utf-8").splitlines()) == 61
        page.goto("/#/setup")
        page.reload()
        page.get_by_role("button", name="Sign in").click()
        with refused(page, 401):
            dialog.get_by_label("key").fill("another")
            page.keyboard.press("Enter")
        expect(dialog.get_by_role("alert")).to_contain_text("not this lab's key")
        dialog.get_by_label("key").fill(KEY)
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()

        page.reload()
        stream = """async (run) => {
            const { stream } = await import("/static/lib/api.js");
            for await (const line of stream("/api/stream", { decisions: [{ run, case: 0 }], models: ["good"] }))
                return line.result;
        }"""
        assert "answers" in page.evaluate(stream, run_id)
        page.goto(f"/#/runs/{run_id}")
        with page.expect_download() as download:
            page.locator("a[download][href*='format=csv']").first.dispatch_event("click")
        assert "Ticket 1" in download.value.path().read_text(encoding="utf-8")
        assert KEY not in page.evaluate("JSON.stringify([document.cookie, localStorage, sessionStorage])")

        page.goto("/#/setup")
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("button", name="Sign in")).to_be_visible()
        expect(dialog).to_have_count(0)
