"""A real Chromium in which nothing may go wrong unnoticed, and axe-core to run in it."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urldefrag, urljoin

import pytest
from playwright.sync_api import sync_playwright

from support.server import wait_until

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
        _navigate_from_inside(page, context_options.get("base_url", ""))
        page.problems = problems = []
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.stack or error.message))
        try:
            yield page
        finally:
            print(*problems, sep="\n")
        assert not problems


def _navigate_from_inside(page, base_url):
    """Make `reload`, `go_back` and a `goto` within the lab start in the page, and return once the old view is gone.

    Playwright's own start in the browser's process, which may not have heard of the page's last `replaceState` yet.
    They also return before "hashchange", so that the next step could act on the old view.
    """
    load = page.goto

    def change_address(script, argument=None):
        wait = "addEventListener('hashchange', () => done(), {once: true})"
        page.evaluate(f"(url) => new Promise((done) => {{ {wait}; {script} }})", argument)

    def reload():
        page.evaluate("document.documentElement.dataset.old = ''; location.reload()")
        page.locator("html:not([data-old])").wait_for(state="attached")
        page.wait_for_load_state()

    def goto(address):
        here, there = page.evaluate("location.href"), urljoin(base_url, address)
        if there == here:
            reload()
        elif "#" in there and urldefrag(there).url == urldefrag(here).url:
            change_address("location.href = url", there)
        else:
            load(there)

    page.goto, page.reload, page.go_back = goto, reload, lambda: change_address("history.back()")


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
    # A loaded page's requests are intercepted only some time after its first route is set. This route shows when, and
    # stays, so that interception does not end under a request.
    page.route(re.compile(r"\?intercepted$"), lambda route: route.fulfill(status=202))
    wait_until(lambda: page.evaluate("fetch('/api/status?intercepted').then((reply) => reply.status)") == 202)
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
    _wait_for_charts(page)
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text(encoding="utf-8"))
    violations = page.evaluate("async () => (await axe.run({resultTypes: ['violations'], preload: false})).violations")
    return [
        f"{rule['id']} ({rule['impact']}): {node['html'][:200]} {node['failureSummary']}"
        for rule in violations
        for node in rule["nodes"][:3]
    ]


def poll_status(page):
    """Make the page ask for the models' status now, as on coming back to its tab."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def has_lost_focus(page):
    return page.evaluate("document.activeElement === document.body")


def _wait_for_charts(page):
    """A chart is drawn again in the frame after the one that measured its new width."""
    wait_until(lambda: page.evaluate("innerWidth") == page.viewport_size["width"])
    page.evaluate("async () => { for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame) }")


def scrolls_sideways(page):
    _wait_for_charts(page)
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
