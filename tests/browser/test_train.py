from playwright.sync_api import expect

from support.browser import accessibility_faults
from support.helpdesk import tickets, write_csv


def test_a_model_is_trained_on_the_file_on_screen(page):
    page.goto("/#/data")
    page.get_by_label("File", exact=True).set_input_files(write_csv("tickets.csv", tickets(40)))
    page.get_by_label("Model name").fill("Desk model")
    page.get_by_label("Learner").select_option("arthur tiny")
    page.get_by_label("Rows to hold back").fill("8")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator(".notice.good")).to_contain_text("8 of the 40 rows")
    expect(page.get_by_role("checkbox", name="desk_model", exact=True)).to_be_visible()
    assert accessibility_faults(page) == []

    page.goto("/#/setup")
    page.get_by_role("button", name="Delete desk_model").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_role("heading", name="desk_model", exact=True)).to_be_hidden()
    expect(page.get_by_role("button", name="Delete desk_model")).to_be_hidden()
