"""The page offers a model's int8 beside it, and asks it only once it is chosen."""

from playwright.sync_api import expect

from support.browser import watched_page
from support.checkpoints import tiny_nli
from support.server import serving


def test_int8_is_offered_beside_its_parent(browser, tmp_path):
    tiny_nli(tmp_path / "tiny")
    with serving(models_dir=tmp_path, load_order="tiny") as url, watched_page(browser, base_url=url) as page:
        page.goto("/#/decision")
        page.get_by_role("button", name="add tiny in int8").click()
        compiling = 120_000  # ms. The first load on a machine builds the kernels
        expect(page.get_by_role("checkbox", name="tiny, int8")).to_be_checked(timeout=compiling)
        page.reload()
        expect(page.get_by_role("checkbox", name="tiny, int8")).not_to_be_checked()
        expect(page.get_by_role("checkbox", name="tiny", exact=True)).to_be_checked()
        page.goto("/#/setup")
        expect(page.locator("article", has_text="tiny:int8")).to_contain_text("Drift from fp32", timeout=compiling)
        expect(page.get_by_role("button", name="Load in int8")).to_have_count(0)
