"""Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.processes import wait_until

FLAGS = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--no-first-run", "--enable-unsafe-swiftshader"),
]
CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
TIMEOUT_MS = 90_000
AXE_SCRIPT = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"


@contextmanager
def launch_chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield browser
        browser.close()


def create_context(browser, **options):
    """Return a context whose actions and navigations wait as long as `expect` does."""
    context = browser.new_context(**options)
    context.set_default_timeout(TIMEOUT_MS)
    return context


def get_url_parameters(page):
    """Read the URL in the page, since `page.url` is updated by a later event."""
    return page.evaluate("Object.fromEntries(new URLSearchParams(location.search))")


def wait_until_drawn(page):
    """Wait until a list is shown and the map has rendered its layers."""
    page.wait_for_selector(".ranked button:visible")
    page.wait_for_selector("#map[data-drawn=true]")


def defer_requests(page, url_pattern):
    """Return the list that collects each matching request's route, which stays unanswered."""
    routes = []
    page.route(url_pattern, lambda route: routes.append(route))
    return routes


def wait_for_route(page, routes):
    """Wait until `defer_requests` has collected a route. Playwright runs handlers only in a call."""
    wait_until(lambda: page.evaluate("true") and routes)


def list_serious_violations(page):
    """Return the rule and elements of each serious or critical finding of axe-core."""
    page.evaluate(f"window.axe || (() => {{ {AXE_SCRIPT.read_text()} }})(); null")
    return [
        (violation["id"], [node["html"] for node in violation["nodes"][:3]])
        for violation in page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        if violation["impact"] in ("serious", "critical")
    ]
