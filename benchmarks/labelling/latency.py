"""From a key to the next row, in a real browser, while the lab reads and learns a large pool in the background."""

import csv
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from playwright.sync_api import Page

from .replay import Rows

_KEY_TO_ROW = """async () => {
    const row = document.querySelector(".labeller-state"), before = row.textContent, started = performance.now();
    const drawn = new Promise((done) => new MutationObserver((_, watch) => {
        if (row.textContent === before) return;
        watch.disconnect();
        requestAnimationFrame(done);
    }).observe(row, {childList: true}));
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true}));
    await drawn;
    return performance.now() - started;
}"""


def write_pool(path: Path, rows: Rows, count: int) -> None:
    """Distinct texts, each two of the file's."""
    pairs = np.random.default_rng(0).integers(len(rows), size=(count, 2))
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text",), *((f"{rows[a][0]} {rows[b][0]}",) for a, b in pairs)])


def first_row(page: Page, pool: Path, options: list[str]) -> float:
    """Seconds of waiting, from Start to the first row. Typing the options takes none."""
    page.get_by_label("File", exact=True).set_input_files(pool)
    start = page.get_by_role("button", name="Start labelling")
    start.wait_for()
    started = time.perf_counter()
    start.click()
    page.get_by_label("Options", exact=True).fill("\n".join(options))
    page.get_by_role("button", name="Start teaching").click()
    page.locator(".labeller-state p").wait_for()
    return time.perf_counter() - started


def key_times(page: Page, count: int) -> Iterator[float]:
    """In milliseconds, at four labels a second."""
    for _ in range(count):
        page.keyboard.press("ArrowDown")
        yield page.evaluate(_KEY_TO_ROW)
        time.sleep(0.25)
