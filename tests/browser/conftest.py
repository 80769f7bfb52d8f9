from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.browser import chromium, watched_page
from support.checkpoints import TRUSTED, keyword_model
from support.server import serving

expect.set_options(timeout=20_000)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.browser)


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def models_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="session")
def lab_url(models_dir):
    """One server for every browser test, with the keyword models `alpha` and `beta`."""
    keyword_model(models_dir / "alpha")
    keyword_model(models_dir / "beta", noise=2.0, throws_on="kaboom", window=400)
    with serving(models_dir=models_dir, load_order="alpha,beta", trusted_modeling_sha256=TRUSTED) as url:
        yield url


@pytest.fixture
def page(browser, lab_url):
    """`page.goto("/#/setup")` opens a view of the shared server."""
    with watched_page(browser, base_url=lab_url) as page:
        yield page
