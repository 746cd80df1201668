"""A test that takes `browser` runs in Chromium, and among the long tests in Firefox too."""

import shutil
from contextlib import ExitStack

import pytest

# Without these it calls home at every start.
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Browser:
    """`new_page(dark, forced)` gives a page, and a growing list of its requests and errors."""

    def __init__(self, new_page):
        self.new_page, self.pages = new_page, {}

    def open(self, file, width=1280, height=720, dark=False, forced=False):
        if (dark, forced) not in self.pages:
            self.pages[dark, forced] = self.new_page(dark, forced)
        (page, self.events), self.url = self.pages[dark, forced], file.as_uri()
        page.goto("about:blank")
        page.set_viewport_size({"width": width, "height": height})
        self.events.clear()
        page.goto(self.url)
        return page

    def surprises(self):
        """Errors, dialogs, and requests for anything outside the file that was last opened."""
        return [x for x in self.events if x != self.url and not str(x).startswith("data:")]


def chromium(program, stack, _):
    driver = stack.enter_context(pytest.importorskip("playwright.sync_api").sync_playwright())
    launched = stack.enter_context(driver.chromium.launch(executable_path=program, args=QUIET))

    def new_page(dark, forced):
        page, events = launched.new_page(offline=True), []
        page.emulate_media(
            color_scheme="dark" if dark else "light", forced_colors="active" if forced else "none"
        )
        for kind in ["pageerror", "console", "dialog"]:
            page.on(kind, lambda event: events.append(event))
        page.on("request", lambda request: events.append(request.url))
        return page, events

    return new_page


def firefox(program, stack, folders):
    pytest.importorskip("tornado")
    from tests.report.firefox import launched

    def new_page(dark, forced):
        page = stack.enter_context(launched(program, folders.mktemp("firefox"), dark, forced))
        return page, page.events

    return new_page


@pytest.fixture(scope="module", params=[chromium, pytest.param(firefox, marks=pytest.mark.long)])
def browser(request, tmp_path_factory):
    name = request.param.__name__
    if not (program := shutil.which(f"{name}-esr") or shutil.which(name)):
        pytest.skip(f"there is no {name} on PATH")
    with ExitStack() as stack:
        yield Browser(request.param(program, stack, tmp_path_factory))
