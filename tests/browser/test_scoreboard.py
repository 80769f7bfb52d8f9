import json

from playwright.sync_api import expect

from decisionlab.analysis import Answers, Items, agentic_score
from decisionlab.datasets import demo_dataset
from support.browser import PHONE, accessibility_faults, dropped, requests_during, scrolls_sideways


def run(page, address):
    """Run the scoreboard on alpha and beta, and return the lines that the server sent."""
    lines = []

    def record(route):
        reply = route.fetch()
        lines.extend(map(json.loads, reply.text().splitlines()))
        route.fulfill(response=reply)

    page.route("**/api/stream", record)
    page.goto(address)
    expect(page.get_by_text("No scores yet")).to_be_visible()
    for box in page.get_by_role("checkbox").all():
        box.set_checked(box.get_attribute("value") in ("alpha", "beta"))
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_text("The scoreboard is complete")).to_be_attached()
    return lines


def row_of(page, label):
    return page.get_by_role("row").filter(has=page.get_by_role("rowheader", name=label)).first


def test_all_demos_are_ranked_as_python_ranks_them_at_any_threshold(page):
    *answers, last = run(page, "/#/scoreboard")
    cases = demo_dataset().cases
    items = Items.of(cases)
    results = {key: [line["result"] for line in answers if line["model"] == key] for key in ("alpha", "beta")}
    results = {key: Answers.of(items, each) for key, each in results.items()}
    expect(page.get_by_text("47 demos, 54 references")).to_be_visible()

    with requests_during(page) as requests:
        for threshold, measure in [(0.8, "top_prob"), (0.55, "top_prob"), (0.3, "entropy_conf")]:
            page.get_by_label("Threshold").fill(str(threshold))
            page.get_by_label("Confidence means").select_option(measure)
            scores = {key: agentic_score(items, results[key], threshold, measure).score for key in results}
            ranked = sorted(scores, key=scores.get, reverse=True)
            statistics, step = last["summary"]["measures"][measure], round(threshold * 100)
            intervals = [statistics["intervals"][key][step] for key in ranked]
            expect(page.locator(".ranking .model")).to_contain_text(ranked)
            expect(page.locator(".score")).to_have_text([f"{scores[key]:.1f}" for key in ranked])
            expect(page.locator(".score-range")).to_contain_text(
                [f"{int(a + 0.5)}–{int(b + 0.5)}" for a, b in intervals]
            )
            expect(page.locator(".headline")).to_contain_text("Too close" if statistics["ties"][step] else "leads")
    assert requests == []

    page.get_by_label("Confidence means").select_option("top_prob")
    page.get_by_label("Threshold").fill("1")
    idle = max(agentic_score(items, answers, 1, "top_prob").score for answers in results.values())
    expect(page.locator(".ranking li").first).to_contain_text(f"0 of 54 answers. Never acting would score {idle:.1f}")
    page.get_by_label("Threshold").fill("0.5")

    expect(page.locator(".chart .mark")).to_have_count(2)
    assert accessibility_faults(page) == []
    page.set_viewport_size(PHONE)
    assert not scrolls_sideways(page)
    expect(page.locator(".part-names")).to_be_hidden()
    expect(page.locator(".part-name").first).to_be_visible()


def test_a_cell_or_a_marker_opens_its_answers_and_they_lead_to_the_demo(page):
    run(page, "/#/scoreboard?group=triage&threshold=0")
    page.locator(".chart .mark").first.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_have_count(14)
    page.keyboard.press("Escape")

    cell = row_of(page, "Confident mistakes").get_by_role("button").first
    count = int(cell.locator(".tally-value").inner_text())
    cell.click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("img", name="Differs from the reference")).to_have_count(count)
    expect(dialog.get_by_role("listitem")).to_have_count(count)
    assert accessibility_faults(page) == []

    title = dialog.get_by_role("link").first.inner_text()
    dialog.get_by_role("link").first.click()
    expect(page.locator("#demo option:checked")).to_have_text(title)
    page.go_back()
    expect(page.get_by_text("6 demos, 14 references")).to_be_visible()


def test_demos_without_references_get_no_score(page):
    run(page, "/#/scoreboard?group=agent_security")
    expect(page.locator(".headline")).to_contain_text("No score")
    expect(page.get_by_role("heading", name="Agentic Use Score")).to_be_hidden()
    expect(row_of(page, "Would act on")).to_contain_text("of 34")
    expect(row_of(page, "Agreement")).to_contain_text("of 34")
    expect(row_of(page, "Median time")).to_contain_text(" ms")


def test_results_outlast_a_reload_a_lab_that_is_down_and_a_time_limit(page):
    lines = run(page, "/#/scoreboard?group=environments")
    whole = page.get_by_text("18 demos, 18 references. References follow from the environment’s rules.")
    page.reload()
    expect(whole).to_be_visible()
    start = page.get_by_role("button", name="Run", exact=True)
    with dropped(page, "**/api/stream"):
        start.click()
        expect(page.get_by_role("alert")).to_contain_text("The lab does not answer")
    expect(whole).to_be_visible()

    late = {"stopped": True, "result": {"error": "It ran out of time."}}
    cut = "".join(json.dumps(line | (late if line["index"] >= 3 else {})) + "\n" for line in lines[:-1])
    page.route("**/api/stream", lambda route: route.fulfill(body=cut))
    for box in page.get_by_role("checkbox").all():
        box.set_checked(box.get_attribute("value") in ("alpha", "beta"))
    start.click()
    expect(page.get_by_text("Stopped after 3 of 18 demos")).to_be_visible()
    expect(page.locator(".headline")).to_have_text("Standings so far")
    expect(page.get_by_text("failed to answer")).to_have_count(0)
    page.get_by_role("button", name="Show the last complete run").click()
    expect(whole).to_be_visible()
