"""A real Chromium in which nothing may go wrong unnoticed, and axe-core to run in it."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
PHONE = {"width": 390, "height": 844}
DESKTOP = {"width": 1280, "height": 900}

_REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) =>
    console.error(`CSP violation: ${event.violatedDirective} ${event.blockedURI}`))"""


@contextmanager
def chromium():
    """The system's Chromium, or else the one from `playwright install chromium`."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def watched_page(browser, **context_options):
    """A page whose console errors, exceptions and CSP violations fail the test. They gather in `page.problems`."""
    with browser.new_context(**{"viewport": DESKTOP, "reduced_motion": "reduce"} | context_options) as context:
        context.set_default_timeout(30_000)
        context.add_init_script(_REPORT_VIOLATIONS)
        page = context.new_page()
        page.problems = problems = []
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.stack or error.message))
        try:
            yield page
        finally:
            print(*problems, sep="\n")
        assert not problems


@contextmanager
def refused(page, status):
    """Chromium logs every 4xx reply as an error. Inside this block, this status is expected."""
    logged = re.compile(rf"Failed to load resource.*\b{status}\b")
    with page.expect_console_message(lambda message: bool(logged.match(message.text))):
        yield
    page.problems[:] = [problem for problem in page.problems if not logged.match(problem)]


@contextmanager
def dropped(page, pattern):
    """The next request that matches is lost on its way, inside this block."""
    page.route(pattern, lambda route: route.abort(), times=1)
    with page.expect_console_message(lambda message: "net::ERR_FAILED" in message.text):
        yield
    page.problems[:] = [problem for problem in page.problems if "net::ERR_FAILED" not in problem]


@contextmanager
def requests_during(page):
    """The addresses that the page asks for inside this block, apart from its poll of the models' status."""
    urls = []
    page.on("request", lambda request: request.url.endswith("/api/status") or urls.append(request.url))
    yield urls


def accessibility_faults(page):
    """Every axe-core rule that the page breaks as it stands, with the first elements at fault."""
    if not AXE.exists() and not os.environ.get("CI"):
        pytest.skip("axe-core is not installed: run `npm ci`")
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text(encoding="utf-8"))
    violations = page.evaluate("async () => (await axe.run({resultTypes: ['violations'], preload: false})).violations")
    return [
        f"{rule['id']} ({rule['impact']}): {node['html'][:200]} {node['failureSummary']}"
        for rule in violations
        for node in rule["nodes"][:3]
    ]


def has_lost_focus(page):
    return page.evaluate("document.activeElement === document.body")


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
