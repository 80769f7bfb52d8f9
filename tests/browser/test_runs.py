"""From a file to a verdict, the cases behind it and its export, as a user does it."""

import re
from pathlib import Path

import httpx
from playwright.sync_api import expect

from support.browser import MARKUP, PHONE, accessibility_faults, has_lost_focus, refused, scrolls_sideways, watched_page
from support.server import wait_until
from support.tickets import ticket_rows, write_tickets

VERDICT = re.compile(r"Use .*alpha.* it handles 80% on its own and is wrong on at most 5% of those")


def broken_words(locator):
    """The words that start on one line and end on another."""
    return locator.evaluate("""(element) => {
        const [texts, range, broken] = [document.createTreeWalker(element, NodeFilter.SHOW_TEXT), new Range(), []];
        while (texts.nextNode())
            for (const { 0: word, index } of texts.currentNode.data.matchAll(/[a-z0-9]+/gi)) {
                range.setStart(texts.currentNode, index);
                range.setEnd(texts.currentNode, index + word.length);
                if (range.getClientRects().length > 1) broken.push(word);
            }
        return broken;
    }""")


def choose(page, path):
    page.goto("/#/data")
    page.locator(".drop-zone input").set_input_files(path)


def run_with(page, *keys):
    expect(page.locator(".chip").first).to_be_visible()
    for box in page.locator(".chip input").all():
        box.set_checked(box.get_attribute("value") in keys)
    page.get_by_role("button", name="Run", exact=True).click()


def start(lab_url, path, *keys, **terms):
    with httpx.Client(base_url=lab_url) as http:
        upload = http.post("/api/uploads", params={"name": path.name}, content=path.read_bytes()).json()["upload"]
        return http.post("/api/runs", json={"upload": upload, "models": keys, **terms}, timeout=60).json()["run_id"]


def finished(lab_url, path, *keys, **terms):
    run_id = start(lab_url, path, *keys, **terms)
    wait_until(lambda: httpx.get(f"{lab_url}/api/runs/{run_id}").json()["status"] == "done")
    return run_id


def test_a_file_goes_to_a_verdict_and_its_cases_open(page):
    choose(page, write_tickets(rows=[(f"{text} {MARKUP}", team) for text, team in ticket_rows(150)]))
    expect(page.get_by_text("150 rows, 150 with labels")).to_be_visible()
    assert accessibility_faults(page) == []
    run_with(page, "alpha", "beta")
    expect(page.locator(".verdict-headline")).to_have_text(VERDICT)
    expect(page.locator(".run-charts svg.chart")).to_have_count(3)
    page.get_by_role("button", name="Deploy this").click()
    expect(page.get_by_label("Policy name")).to_be_in_viewport()
    page.get_by_role("button", name="Run the probes").click()
    expect(page.get_by_text("Answers that changed, on 50 cases")).to_be_visible()
    assert accessibility_faults(page) == []

    page.get_by_label("Mistakes you can accept").focus()
    page.get_by_label("Mistakes you can accept").select_option("0.01")
    expect(page.locator(".verdict-headline")).to_have_text("None qualifies.")
    assert not has_lost_focus(page)
    page.get_by_role("button", name=re.compile("alpha.*when 90–100% sure")).press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("120 answers")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".cases > li")).to_have_count(40)
    page.keyboard.press("Escape")

    page.get_by_role("button", name="login, answered as billing: 10 cases").click()
    expect(page.locator(".cases > li")).to_have_count(10)
    expect(page.locator(".case-text").first).to_contain_text(MARKUP)
    assert accessibility_faults(page) == []
    text = page.locator(".case-text").first.inner_text()
    page.locator(".cases a").first.click()
    expect(page.get_by_label("State")).to_have_value(text)
    page.go_back()
    expect(page.locator(".cases > li")).to_have_count(10)


def test_columns_and_descriptions_can_be_corrected(page):
    rows = [f"Parcel p{n} is {word};{n % 3};{label}" for n in range(12) for word, label in (("late", 10), ("wet", 2))]
    Path("mixed.csv").write_text("\n".join(["text;label;cause", *rows]), encoding="utf-8")
    choose(page, "mixed.csv")
    page.get_by_label("The right answer is in").select_option("cause")
    page.get_by_label("What 10 means").fill("late")
    page.get_by_label("What 2 means").fill("wet")
    run_with(page, "alpha")
    expect(page.locator(".accuracy strong")).to_have_text("100.0%")


def test_a_file_without_labels_is_asked_a_question_and_a_bad_one_is_explained(page):
    Path("broken.json").write_text('[{"state": "x", ', encoding="utf-8")
    with refused(page, 422):
        choose(page, "broken.json")
    expect(page.get_by_role("alert")).to_contain_text("broken.json")
    Path("plain.csv").write_text("text\n" + "\n".join(text for text, _ in ticket_rows(9)), encoding="utf-8")
    page.locator(".drop-zone input").set_input_files("plain.csv")
    page.get_by_label("Options").fill("billing\nlogin")
    run_with(page, "alpha", "beta")
    expect(page.locator(".verdict-headline")).to_contain_text("no labels")
    expect(page.get_by_text(re.compile(r"They agree on \d+%"))).to_be_visible()


def test_a_run_survives_a_reload_and_is_cancelled_resumed_and_deleted(page, lab_url):
    rows = [(f"Row {n}", f"label{n % 250}") for n in range(20_000)]
    run_id = start(lab_url, write_tickets("endless.csv", rows=rows), "alpha", "beta")
    page.goto(f"/#/runs/{run_id}")
    expect(page.locator("main .job")).to_be_visible()
    page.reload()
    page.get_by_role("main").get_by_role("button", name="Cancel").click()
    expect(page.get_by_text(re.compile(r"Stopped after [\d,]+ of 20,000 cases"))).to_be_visible()
    expect(page.locator(".verdict")).to_have_count(0)
    page.get_by_role("button", name="Resume").click()
    page.get_by_role("main").get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_role("button", name="Delete the run of endless.csv").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.get_by_role("link", name="endless.csv")).to_have_count(0)
    assert not has_lost_focus(page)
    assert httpx.get(f"{lab_url}/api/runs/{run_id}").status_code == 404


def test_the_export_draws_the_same_report_from_a_file_with_no_network(page, browser, lab_url, tmp_path):
    hostile = f"</script><!--{MARKUP}"
    rows = [(text.replace(" ", "x", 1), team.replace("login", f"login {hostile}")) for text, team in ticket_rows(150)]
    run_id = finished(lab_url, write_tickets(rows=rows), "alpha", "beta")
    page.set_viewport_size(PHONE)
    page.goto(f"/#/runs/{run_id}")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export the report").click()
    download.value.save_as(saved := tmp_path / "report.html")
    expect(page.locator(".confusion svg.chart")).to_be_visible()
    assert not scrolls_sideways(page)
    assert "billing matter" not in saved.read_text(encoding="utf-8")

    with watched_page(browser, offline=True, viewport=PHONE) as alone:
        requests = []
        alone.on("request", lambda request: requests.append(request.url))
        alone.goto(saved.as_uri())
        expect(alone.locator(".verdict-headline")).to_have_text(VERDICT)
        expect(alone.locator("svg.chart")).to_have_count(4)
        expect(alone.get_by_role("group", name="Commonest mistakes")).to_contain_text(hostile)
        assert not scrolls_sideways(alone)
        assert [url for url in requests if not url.startswith("data:")] == [saved.as_uri()]
        assert accessibility_faults(alone) == []


def test_a_confident_mistake_opens_as_the_certificate_judges_it_and_can_be_edited(page, lab_url):
    labels = [f"department_of_subject{number}" for number in range(45)]
    questions = {"team": {"type": "choice", "criteria": {label: f"word{at}" for at, label in enumerate(labels)}}}
    rows = [(f"Note n{n} on word{n % 45}", labels[n % 45 if n else 1]) for n in range(180)]
    run_id = finished(lab_url, write_tickets(rows=rows), "alpha", questions=questions)
    threshold = httpx.get(f"{lab_url}/api/runs/{run_id}").json()["verdict"]["threshold"]
    page.set_viewport_size(PHONE)
    page.goto(f"/#/runs/{run_id}")
    for table in ("Commonest mistakes", "By label"):
        assert broken_words(page.get_by_role("group", name=table).get_by_role("rowheader").first) == []
    worst = page.get_by_role("group", name="By label").get_by_role("row").nth(1)
    expect(worst.locator("th, td")).to_have_text([labels[1], "5", "480%", "5100%", "120%"])
    assert not scrolls_sideways(page)

    page.get_by_role("button", name="See its confident mistakes").click()
    expect(page.locator(".case-text")).to_have_text(["Note n0 on word0"])
    page.locator(".cases a").click()
    answer = page.locator(".answers tbody tr")
    expect(answer.locator(".badge")).to_have_text("Act")
    assert threshold <= float(answer.locator(".meter").inner_text()) + 0.001 < 0.8
    expect(answer).to_contain_text("Certified at")
    assert accessibility_faults(page) == []
    page.get_by_label("State").fill("word7")
    page.get_by_role("button", name="Decide", exact=True).click()
    expect(answer.locator(".answer")).to_have_text(labels[7])


def test_named_runs_show_their_protected_labels_and_failures_and_are_compared(page, lab_url):
    rows = [(text + " kaboom" * (at == 1), team) for at, (text, team) in enumerate(ticket_rows(300))]
    file = write_tickets(rows=[*rows, ("A billing matter", "billing"), ("A billing matter", "login")])
    finished(lab_url, file, "alpha", name="Before")
    after = finished(lab_url, file, "alpha", "beta", name="After", protect=["login=0.2"])
    page.goto(f"/#/runs/{after}")
    verdict = page.locator(".verdict")
    expect(verdict.locator(".notice").first).to_contain_text("beta failed on 1 of 302 answers")
    expect(verdict.get_by_role("button", name="Resume")).to_be_visible()
    expect(verdict.get_by_role("group", name="Protected labels").get_by_role("row").last).to_contain_text("login20%")
    page.get_by_text("Texts with conflicting labels").click()
    expect(verdict.get_by_role("cell", name="billing (1), login (1)")).to_be_visible()
    expect(page.get_by_label("Compare with")).to_contain_text("Before")
    assert accessibility_faults(page) == []

    page.get_by_role("link", name="Runs", exact=True).click()
    for name in ("Before", "After"):
        page.get_by_label(f"Compare {name}").check()
    page.get_by_role("button", name="Compare these two").click()
    page.get_by_label("Model of the second run").select_option("beta")
    page.wait_for_url("**model_b=beta")
    page.reload()
    found = httpx.get(page.url.replace("#", "api")).json()
    assert (found["a"]["title"], found["b"]["model"]) == ("Before", "beta")
    expect(page.locator(".headline")).to_have_text(found["sentence"])
    expect(page.locator(".run-changes h2")).to_have_text([f"Broken: {found['broken']}", f"Fixed: {found['fixed']}"])
    expect(page.locator(".case-text").first).to_have_text(found["broken_answers"][0]["text"])
    page.set_viewport_size(PHONE)
    assert accessibility_faults(page) == []
    assert not scrolls_sideways(page)
