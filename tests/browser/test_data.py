from pathlib import Path

from playwright.sync_api import expect

from support.browser import MARKUP, PHONE, accessibility_faults, refused, scrolls_sideways
from support.files import as_csv, as_zip

TEAMS = ["billing", "bug", "sales", "not ours"]
TICKETS = [
    ["Subject", "Body", "tier", "team", "urgency"],
    *(
        [
            f"About my order {n}",
            f"It is a {TEAMS[n % 4]} matter {MARKUP}",
            "ab"[n % 2],
            TEAMS[n % 4],
            ["low", "high"][n % 3 > 0],
        ]
        for n in range(24)
    ),
]


def choose(page, name, data):
    Path(name).write_bytes(data)
    page.goto("/#/data")
    page.locator(".drop-zone input").set_input_files(name)


def sent_by_run(page):
    with page.expect_request("**/api/runs") as asked:
        page.get_by_role("button", name="Run", exact=True).click()
    page.wait_for_url("**/#/runs/*")
    return asked.value.post_data_json


def test_the_page_asks_and_every_choice_outlasts_a_run_and_a_reload(page):
    choose(page, "tickets.csv", as_csv(TICKETS))
    expect(page.get_by_text("Which column holds the right answer?")).to_be_visible()
    assert accessibility_faults(page) == []
    page.get_by_role("button", name="team", exact=True).click()
    expect(page.get_by_text("24 rows, 24 with labels")).to_be_visible()
    page.get_by_label("Add a text column").select_option("tier")
    expect(page.get_by_role("button", name="Remove tier")).to_be_visible()
    page.get_by_label("Add a label column").select_option("urgency")
    expect(page.get_by_label("What low means for urgency")).to_be_visible()
    page.get_by_label("none of these").select_option("not ours")
    expect(page.get_by_label("What not ours means for team")).to_have_count(0)
    page.get_by_label("Labels that must not be missed").select_option("team: bug")
    page.get_by_label("Share of team: bug that may be missed").select_option("0.1")
    page.get_by_label("Name of the run").fill("March")
    page.get_by_label("What bug means for team").fill("Something is broken")
    assert accessibility_faults(page) == []

    page.reload()
    expect(page.get_by_label("What bug means for team")).to_have_value("Something is broken")
    first = sent_by_run(page)
    assert (first["text_column"], first["label_column"]) == (["Subject", "Body", "tier"], ["team", "urgency"])
    assert (first["out_of_scope"], first["protect"], first["name"]) == (["not ours"], ["team: bug=0.1"], "March")
    assert "Something is broken" in first["questions"]

    page.go_back()
    expect(page.get_by_role("button", name="Remove team: bug")).to_be_visible()
    page.get_by_role("button", name="Remove not ours").click()
    expect(page.get_by_label("What not ours means for team")).to_be_visible()
    expect(page.get_by_label("What bug means for team")).to_have_value("Something is broken")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.set_viewport_size(PHONE)
    assert not scrolls_sideways(page)


def test_a_file_that_cannot_be_read_yet_offers_the_choices_that_mend_it(page):
    labelled = as_csv([["text", "label"], ["One", "EU"], ["Two", "NA"], ["Three", "APAC"]])
    with refused(page, 422):
        choose(page, "both.zip", as_zip({"a.csv": labelled, "b.csv": labelled}))
    expect(page.get_by_role("alert")).to_have_text(
        "both.zip holds several files: 'a.csv' and 'b.csv'. Choose one.Try again"
    )
    page.get_by_label("Sheet").fill("b.csv")
    page.get_by_label("Sheet").press("Enter")
    expect(page.get_by_text("3 rows, 2 with labels")).to_be_visible()
    page.get_by_label("Keep marks such as n/a as labels").check()
    expect(page.get_by_text("3 rows, 3 with labels")).to_be_visible()
    expect(page.get_by_text("--")).to_have_count(0)


def test_a_slow_file_does_not_replace_the_one_chosen_after_it(page):
    page.route("**/api/uploads?name=slow.csv", lambda _: None)  # never answered
    with page.expect_request("**/api/uploads?name=slow.csv"):
        choose(page, "slow.csv", as_csv(TICKETS))
    with page.expect_event("requestfailed") as given_up:
        page.get_by_role("button", name="Use the demos").click()
    assert given_up.value.url.endswith("slow.csv")
    expect(page.get_by_role("heading", name="The built-in demos")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
