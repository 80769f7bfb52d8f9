"""The Label view, by keyboard alone."""

from playwright.sync_api import expect

from support.browser import MARKUP, PHONE, accessibility_faults, dropped, scrolls_sideways
from support.messages import TOPICS, message_encoder, messages, topic_of, write_messages
from support.server import wait_until


def test_a_job_from_a_file_to_its_run(page, tmp_path):
    rows = [(f"{text} {MARKUP}",) for text, _ in messages(200)]
    page.set_viewport_size(PHONE)
    page.goto("/#/label")
    page.get_by_label("File", exact=True).set_input_files(write_messages(rows, header=["text"]))
    page.get_by_text("More on reading the file").click()
    page.get_by_label("Sentence encoder").fill(message_encoder(tmp_path / "encoder"))
    page.get_by_role("button", name="Start labelling").click()
    page.get_by_label("Options", exact=True).fill("\n".join([*TOPICS, *(f"spare {n}" for n in range(147))]))
    page.get_by_role("button", name="Start teaching").click()
    row, status = page.locator(".labeller-state p"), page.locator(".label-desk [role=status]")

    def shown():
        expect(row).to_be_visible()  # while the next row is being chosen, the last one is hidden and keys do nothing
        return row.text_content()

    def press(*keys):
        before = shown()
        for key in keys:
            page.keyboard.press(key)
        expect(row).not_to_have_text(before)
        return before

    first = press(*"shi", "Enter")
    assert MARKUP in first
    expect(status).to_have_text("Last: shipping")
    page.reload()
    press("ArrowLeft")
    expect(row).to_have_text(first)
    with dropped(page, "**/label"):
        page.keyboard.type("shi\n")
    expect(page.get_by_role("alert").filter(has_text="Check that it is still running")).to_be_visible()
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(150)  # the search is over
    assert press("ArrowRight") == first
    assert (accessibility_faults(page), scrolls_sideways(page)) == ([], False)

    # The spare options have no labels, so they can go.
    job = page.url.rpartition("/")[2]
    kept = [{"key": topic, "label": topic} for topic in TOPICS]
    page.request.post(f"/api/labelling/{job}/questions", data={"questions": [{"name": "label", "options": kept}]})
    page.reload()
    page.get_by_role("button", name="Options").click()
    page.get_by_label("Name of login").fill("sign-in")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("option", name="sign-in")).to_be_visible()

    def give(count):
        for _ in range(count):
            press(str(list(TOPICS).index(topic_of(shown())) + 1))

    give(6)
    # A poll redraws the panel while the button is held down. The learning has ended, so that the button stays in place.
    wait_until(lambda: not page.request.get(f"/api/labelling/{job}").json()["working"])
    page.reload()
    expect(page.get_by_role("button", name="Prove")).to_be_visible()
    assert not scrolls_sideways(page)
    page.get_by_role("button", name="Prove").hover()
    page.mouse.down()
    figures = page.locator(".label-desk .stats").element_handle()
    page.evaluate("dispatchEvent(new Event('focus'))")
    figures.wait_for_element_state("hidden")
    page.mouse.up()
    page.get_by_label("Mistakes you can accept").select_option("0.2")
    page.get_by_role("button", name="Start the proof").click()
    expect(page.get_by_text("Certified so far")).to_be_visible()
    expect(page.get_by_role("option", selected=True)).to_have_count(0)
    give(4)
    expect(page.get_by_text("4 labels in this proof")).to_be_visible()
    page.request.post(f"/api/labelling/{job}/finish")
    page.reload()
    page.get_by_role("link", name="Its run").click()
    expect(page.get_by_role("link", name="Label more, or download your file")).to_be_visible()
    expect(page.get_by_label("Mistakes you can accept")).to_have_count(0)
    page.request.delete(f"/api/labelling/{job}")
