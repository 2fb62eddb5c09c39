"""A real browser, for the tests of pages and of the viewer."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PHONE = {"width": 390, "height": 800}
FLAGS = (
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--use-angle=swiftshader", "--enable-unsafe-swiftshader"),
)
FEW_FRAMES = """
window.requestAnimationFrame = (draw) => setTimeout(() => draw(performance.now()), 200);
window.cancelAnimationFrame = clearTimeout;
for (const name of ["clear", "drawArrays", "drawElements", "drawElementsInstanced"]) {
  const original = WebGL2RenderingContext.prototype[name];
  WebGL2RenderingContext.prototype[name] = function (...values) {
    if (window.drawing) original.apply(this, values);
  };
}
"""
"""With no GPU, 3-D takes every core. So it is drawn only while a test sets `window.drawing`."""


def program(*names):
    """The test is skipped if none is installed, except in CI."""
    found = next(filter(None, map(shutil.which, names)), None)
    if not (found or os.environ.get("CI")):
        pytest.skip(f"{names[0]} is not installed")
    return found


@pytest.fixture(scope="module")
def chromium():
    path = program("chromium", "google-chrome")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=path, args=FLAGS))
        browser.close()


@pytest.fixture
def visit(chromium):
    """Opens an address in a new window, which must raise no error and ask for no other."""
    pages, faults = [], []

    def open_page(address, viewport=PHONE):
        def elsewhere(route):
            faults.append(route.request.url)
            route.abort()

        pages.append(page := chromium.new_page(viewport=viewport))
        page.route(lambda url: not url.startswith(address.partition("?")[0]), elsewhere)
        page.on("pageerror", lambda error: faults.append(error))
        page.set_default_timeout(120_000)
        page.add_init_script(FEW_FRAMES)
        page.goto(address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


CUT_OFF = """() => {
  for (const details of document.querySelectorAll("details")) details.open = true;
  const isCut = (element) =>
    element.getBoundingClientRect().right > window.innerWidth + 1 ||
    (element.clientWidth && element.scrollWidth > element.clientWidth + 1);
  const texts = document.querySelectorAll("body, th, td, dt, dd, pre, p, li, figure, h2, h3, h4");
  return [...texts].filter(isCut).map((element) => element.textContent.slice(0, 60));
}"""


def cut_off(page):
    """Open all that is folded, and list the texts that run out of their boxes or off the screen."""
    return page.evaluate(CUT_OFF)


def fits_its_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")


def cell(row, heading):
    """The text under a heading, in a row of one of a page's tables."""
    return row.locator(f"td[data-heading='{heading}']").text_content()
