import json

from playwright.sync_api import expect

from support.browser import MARKUP, PHONE, accessibility_faults, refused, scrolls_sideways


def choose_personas(page, content):
    page.get_by_label("Personas").set_input_files({"name": "p.json", "mimeType": "application/json", "buffer": content})
    page.get_by_role("button", name="Run the survey").click()


def test_a_survey_draws_a_heat_map_a_model_at_an_address_of_its_own(page):
    page.goto("/#/survey")
    page.get_by_text("Your own personas and scenarios").click()
    with refused(page, 422):
        choose_personas(page, b"[")
        expect(page.get_by_role("alert")).to_contain_text("p.json is not valid JSON")

    choose_personas(page, json.dumps({MARKUP: "keen", "miser": "mean"}).encode("utf-16"))
    page.wait_for_url("**/#/survey?bundle=*")
    page.reload()
    cells = page.locator(".heat-map").first.locator(".mark")
    expect(cells).to_have_count(24)
    assert cells.first.get_attribute("aria-label").startswith(f"{MARKUP}, Alpha, owned, aligned: ")
    assert accessibility_faults(page) == []
    page.set_viewport_size(PHONE)
    assert not scrolls_sideways(page)
