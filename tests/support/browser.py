"""Headless Chromium, and ways to find things on a report's page."""

import shutil
from contextlib import contextmanager

import pytest

CHROMIUM_FLAGS = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",
]
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@contextmanager
def tab(browser, **device):
    """Offline. Fails on any network request, console error or dialog."""
    page, faults = browser.new_page(offline=True, **DESKTOP | device), []
    page.set_default_timeout(60_000)
    local = ("file:", "data:", "blob:")
    page.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield page
    page.close()
    assert faults == []


def load(page, path, link=""):
    page.goto("about:blank")
    page.goto(path.as_uri() + link)
    settle(page)
    return page


def settle(page):
    page.wait_for_selector("body:not([aria-busy=true])")


def choose(page, ood):
    page.select_option("#ood", ood)
    settle(page)


def cells(page, table):
    return page.eval_on_selector_all(
        f"{table} tbody tr",
        "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))",
    )


def models_in(page, plot):
    """Scrolls to a plot, and gives the place of each model's point in the window."""
    return page.eval_on_selector(
        plot,
        """plot => {
          plot.scrollIntoView({block: "center"});
          const { left, top } = plot.getBoundingClientRect();
          const name = (row) => store.state.content.grid.rows[row][0][0];
          const { spots } = drawings.get(plot.id);
          const place = ([x, y]) => [left + x, top + y];
          return Object.fromEntries(spots.map((s) => [name(s.hover), place(s.at)]));
        }""",
    )


def ticks(page, plot, axis):
    """Each tick's label, and its place in the window along its axis."""
    return page.eval_on_selector_all(
        f"{plot} .tick.{axis}",
        """(ticks, axis) => Object.fromEntries(ticks.map((tick) => {
          const { e, f } = tick.getScreenCTM();
          return [tick.textContent, axis === "x" ? e : f];
        }))""",
        axis,
    )


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def in_window(page, selector):
    box, window = page.locator(selector).bounding_box(), page.viewport_size
    across = 0 <= box["x"] <= window["width"] - box["width"]
    return across and 0 <= box["y"] <= window["height"] - box["height"]
