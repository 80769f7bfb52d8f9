import httpx
from playwright.sync_api import expect

from support.browser import MARKUP, PHONE, accessibility_faults, scrolls_sideways
from support.helpdesk import DESCRIBED, tickets, write_csv
from support.server import wait_until


def test_a_model_is_trained_on_the_file_on_screen(page):
    page.goto("/#/data")
    page.get_by_label("File", exact=True).set_input_files(write_csv("tickets.csv", tickets(40)))
    page.get_by_label("Model name").fill("Desk model")
    page.get_by_label("Size").select_option("tiny")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator(".notice.good")).to_contain_text("8 of the 40 rows are held back")
    expect(page.get_by_role("checkbox", name="desk_model")).to_be_visible()
    assert accessibility_faults(page) == []


def finished_run(http):
    """`beta` fails on a third of these, so the chart has more than one chain to show."""
    rows = [(text + " kaboom" * (at % 3 == 0), team) for at, (text, team) in enumerate(tickets(400))]
    file = write_csv("tickets.csv", rows).read_bytes()
    upload = http.post("/api/uploads", params={"name": f"{MARKUP}.csv"}, content=file).json()["upload"]
    asked = {"upload": upload, "models": ["alpha", "beta"], "questions": {"team": DESCRIBED | {"instructions": MARKUP}}}
    job = http.post("/api/runs", json=asked).json()
    wait_until(lambda: http.get(f"/api/jobs/{job['id']}").json()["status"] == "done")
    return job["run_id"]


def test_a_verdict_is_deployed_and_withdrawn(page, lab_url):
    with httpx.Client(base_url=lab_url) as http:
        page.goto(f"/#/runs/{finished_run(http)}")
        expect(page.get_by_role("group", name="Share handled against time").locator(".certified").first).to_be_visible()
        page.get_by_label("Policy name").fill("desk")
        page.get_by_role("button", name="Deploy", exact=True).click()
        code = page.get_by_role("group", name="Python code for desk")
        for expected in ('answer["x_action"]', lab_url, MARKUP):
            expect(code).to_contain_text(expected)
        assert accessibility_faults(page) == []
        page.set_viewport_size(PHONE)
        wait_until(lambda: not scrolls_sideways(page), 10)

        page.get_by_role("button", name="Delete desk").click()
        page.get_by_role("dialog").get_by_role("button", name="Delete").click()
        expect(code).to_be_hidden()
        assert "desk" not in [model["name"] for model in http.get("/v1/models").json()["models"]]
