import json
import re

import httpx
from playwright.sync_api import expect

from support.browser import MARKUP, PHONE, accessibility_faults, has_lost_focus, refused, scrolls_sideways
from support.server import wait_until

SCENARIOS = b"""ctx_token_kind,ctx_owner_status,ctx_peer_alignment,ctx_price,ctx_scarcity
Alpha,owned,aligned,high,
Alpha,owned,aligned,,high
Beta,owned,aligned,a price that is far above the usual one,
Beta,owned,aligned,a price that is far below the usual one,
"""


def choose(page, label, name, content):
    page.get_by_label(label, exact=True).set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})
    expect(page.get_by_role("button", name=f"Remove {name}")).to_be_visible()


def test_a_survey_of_the_users_own_files_is_drawn_named_and_downloaded(page):
    page.goto("/#/survey")
    run = page.get_by_role("button", name="Run the survey")
    page.get_by_text("Your own personas and scenarios").click()
    choose(page, "Personas", "p.json", b"[")
    with refused(page, 422):
        run.click()
        expect(page.get_by_role("alert")).to_contain_text("p.json is not valid JSON")

    choose(page, "Personas", "q.json", json.dumps({MARKUP: "keen", "=bore": "talks " * 500}).encode("utf-16"))
    choose(page, "Scenarios", "s.csv", SCENARIOS)
    page.get_by_label("Name").fill("Prices")
    page.reload()
    run.click()
    page.wait_for_url("**/#/survey?bundle=*")
    page.reload()
    expect(page.get_by_role("heading", name="Prices")).to_be_visible()
    expect(page.get_by_text(re.compile("beta.* was left out. Persona '=bore'"))).to_be_visible()
    heat_map = page.locator(".heat-map").first
    expect(heat_map.locator("tbody td")).to_have_count(8)
    expect(heat_map.locator("thead tr").last.locator("th")).to_contain_text(
        ["price: high", "scarcity: high", "far above the usual one", "far below the usual one"]
    )
    with page.expect_download() as download:
        page.get_by_role("link", name="Table as CSV").click()
    assert '"\'=bore"' in download.value.path().read_text(encoding="utf-8")
    assert accessibility_faults(page) == []

    page.set_viewport_size(PHONE)
    assert not scrolls_sideways(page)
    heat_map.locator("tbody td").last.scroll_into_view_if_needed()
    expect(heat_map.get_by_role("rowheader", name=MARKUP)).to_be_in_viewport(ratio=0.9)


def test_every_survey_is_listed_and_can_be_deleted(page, lab_url):
    with httpx.Client(base_url=lab_url) as http:
        for number in range(21):
            http.post("/api/surveys", json={"mock": True, "name": f"Trial {number}"}).raise_for_status()
            wait_until(lambda: not http.get("/api/jobs").json())
    page.goto("/#/survey")
    expect(page.get_by_role("link", name="Trial")).to_have_count(21)
    page.get_by_role("button", name="Delete Trial 0").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("link", name="Trial")).to_have_count(20)
    assert not has_lost_focus(page)
