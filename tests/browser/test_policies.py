import csv
import io
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from support.browser import MARKUP, PHONE, accessibility_faults, dropped, refused, scrolls_sideways
from support.helpdesk import DESCRIBED, tickets, write_csv
from support.server import wait_until


@pytest.fixture
def http(lab_url):
    with httpx.Client(base_url=lab_url) as http:
        yield http
        for policy in http.get("/api/policy-health").json()["policies"]:
            http.delete(f"/api/policies/{policy['name']}")


def finished_run(http, rows, models):
    file = write_csv("tickets.csv", rows).read_bytes()
    upload = http.post("/api/uploads", params={"name": f"{MARKUP}.csv"}, content=file).json()["upload"]
    asked = {"upload": upload, "models": models, "questions": {"team": DESCRIBED | {"instructions": MARKUP}}}
    job = http.post("/api/runs", json=asked).json()
    wait_until(lambda: http.get(f"/api/jobs/{job['id']}").json()["status"] == "done")
    return job["run_id"]


def confirm(page, action):
    page.get_by_role("dialog").get_by_role("button", name=action).click()


def test_deploy_this_means_the_one_model_and_a_second_time_offers_replacing(page, http, lab_url):
    # `beta` fails on a third of these, so the chart has more than one chain to show.
    rows = [(text + " kaboom" * (at % 3 == 0), team) for at, (text, team) in enumerate(tickets(400))]
    run_id = finished_run(http, rows, ["alpha", "beta"])

    def recommend_a_cascade(route):
        found = route.fetch().json()
        route.fulfill(json=found | {"parts": [part | {"recommended": True} for part in found["parts"]]})

    page.route("**/cascade?*", recommend_a_cascade)
    page.goto(f"/#/runs/{run_id}")
    expect(page.get_by_role("group", name="Share handled against time").locator(".certified").first).to_be_visible()
    expect(page.get_by_label("The cascade")).to_be_checked()
    page.get_by_role("button", name="Deploy this").click()
    expect(page.get_by_label("Policy name")).to_be_focused()
    page.get_by_label("Policy name").fill("Triage")
    page.reload()
    page.get_by_role("button", name="Deploy this").click()
    expect(page.get_by_label("Policy name")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("group", name="Python code for triage")).to_contain_text('decisionlab.policy("triage")')
    [policy] = http.get("/api/policies").json()
    assert (len(policy["models"]), policy["keeping"]["rate"], lab_url in policy["code"]["curl"]) == (1, 0.02, True)

    page.get_by_label("Calls audited").fill("0")
    with refused(page, 422):
        page.get_by_role("button", name="Deploy", exact=True).click()
    page.get_by_role("button", name="Replace").click()
    expect(page.locator(".policy")).to_contain_text("Version 2")
    assert http.get("/api/policies").json()[0]["keeping"]["rate"] == 0
    assert accessibility_faults(page) == []
    page.set_viewport_size(PHONE)
    assert not scrolls_sideways(page)

    page.get_by_role("link", name="Open triage").click()
    page.get_by_role("button", name="Roll back: version 1").click()
    confirm(page, "Roll back")
    expect(page.get_by_role("button", name="Use: version 2")).to_be_visible()
    page.goto("/#/runs")
    page.get_by_role("button", name="Delete the run of").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("Version 2 of the policy triage")


def test_a_policy_is_applied_audited_stopped_resumed_moved_and_deleted(page, http):
    http.post(
        "/api/policies", json={"run_id": finished_run(http, tickets(150), ["alpha"]), "name": "desk", "audit_rate": 1}
    )
    page.goto("/#/policies/desk")
    rows = [(f"refund my invoice {MARKUP} {n}", "mine") for n in range(8)]
    page.get_by_label("File to answer").set_input_files(write_csv("new.csv", rows))
    page.get_by_role("button", name="Apply", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the table").click()
    table = list(csv.reader(io.StringIO(Path(download.value.path()).read_text(encoding="utf-8-sig"))))
    assert (download.value.suggested_filename, table[1][:3]) == ("new-desk.csv", [*rows[0], "billing"])
    expect(page.get_by_role("img", name="8 acted on, 0 deferred")).to_be_visible()

    page.goto("/#/policies")
    page.get_by_role("link", name="Label 8 audits").click()
    expect(page.get_by_role("group", name="The row")).to_contain_text(f"{MARKUP} 7")
    page.keyboard.press("1")
    expect(page.get_by_role("group", name="The row")).to_contain_text(f"{MARKUP} 6")
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("group", name="The row")).to_contain_text(f"{MARKUP} 7")
    with dropped(page, "**/audits"):  # the key that follows must count, and not this one
        page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("The lab does not answer")
    for number in range(7, 0, -1):
        expect(page.get_by_role("group", name="The row")).to_contain_text(f"{MARKUP} {number}")
        page.keyboard.press("2")
    expect(page.get_by_role("alert")).to_contain_text("desk defers everything")
    assert accessibility_faults(page) == []

    page.get_by_role("link", name="Back to desk").click()
    expect(page.get_by_role("group", name="Audits").get_by_role("cell").nth(1)).to_have_text("7")
    expect(page.get_by_role("img", name="8 acted on, 0 deferred")).to_be_visible()
    assert accessibility_faults(page) == []
    page.set_viewport_size(PHONE)
    assert not scrolls_sideways(page)
    page.get_by_role("button", name="Resume as it is").click()
    confirm(page, "Resume")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Acting")

    with page.expect_download() as exported:
        page.get_by_role("link", name="Export").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    confirm(page, "Delete")
    expect(page.get_by_text("No policies yet")).to_be_visible()
    page.get_by_label("Policy file").set_input_files(exported.value.path())
    expect(page.get_by_text("No answers yet")).to_be_visible()
