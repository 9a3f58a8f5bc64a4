"""Serve the app and drive it in Chromium. Shared by the browser tests, the benchmarks and the screenshot script."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tbmodel.language import _
from tbmodel.ui.framework.router import PAGES
from tests.support.waiting import wait_until

LAPTOP_VIEWPORT = {"width": 1440, "height": 800}
PHONE_VIEWPORT = {"width": 390, "height": 844}
MIN_DESKTOP_WIDTH = 768  # in narrower viewports, Streamlit moves the navigation into the sidebar
ANDROID_USER_AGENT = (
    "Mozilla/5.0 (Linux; Android 14) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0 Mobile Safari/537.36"
)
CHROMIUM_PATH = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
NAVIGATION_GROUPS = {title: group for group, pages in PAGES.items() for title in pages.values() if group}
TBMODEL_COMMAND = [sys.executable, "-m", "tbmodel"]

# One input can cause several script runs, with no observable state between them.
MIN_IDLE_MS = 300
IS_IDLE_SCRIPT = """minIdleMs => {
    const isBusy = !document.querySelector('[data-test-script-state="notRunning"] [data-testid="stElementContainer"]')
        || ['waiting', 'unchecked'].includes(document.body.dataset.screen)
        || document.querySelector('[data-stale="true"], [data-testid="stSkeleton"]');
    if (isBusy) {
        window.idleSince = 0;
        return false;
    }
    window.idleSince ||= performance.now();
    return performance.now() - window.idleSince > minIdleMs;
}"""
# The browser dispatches the scroll event in the next animation frame.
SCROLL_TO_CENTER_SCRIPT = """async element => {
    element.scrollIntoView({block: 'center'});
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
}"""

expect.set_options(timeout=20_000)


def find_free_port():
    """Return an unused TCP port on the loopback interface."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    """An app server that runs in a subprocess."""

    def __init__(self, process, port, log_file):
        self.process = process
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self._log_file = log_file

    @property
    def log(self):
        """The process's stdout and stderr so far."""
        self._log_file.seek(0)
        return self._log_file.read()

    def is_ready(self):
        """Return whether the health endpoint responds. Fails with the log if the process has exited."""
        assert self.process.poll() is None, self.log
        try:
            urllib.request.urlopen(f"{self.url}/_stcore/health", timeout=5).close()
        except OSError:
            return False
        return True


@contextmanager
def serve_app(*options, command=(*TBMODEL_COMMAND, "app", "--port"), port=None, env=None):
    """Run `command` in an empty directory, yield its `Server` once it is ready, and kill it on exit.

    `command` must end with the option that takes the port. `options` follow the port, and `env` extends `os.environ`.
    """
    port = port or find_free_port()
    arguments = [*command, str(port), *map(str, options)]
    environment = os.environ | (env or {})
    with tempfile.TemporaryFile("a+") as log_file, tempfile.TemporaryDirectory() as working_directory:
        process = subprocess.Popen(arguments, stdout=log_file, stderr=log_file, cwd=working_directory, env=environment)
        server = Server(process, port, log_file)
        try:
            wait_until(server.is_ready)
            yield server
        finally:
            process.kill()
            process.wait()


@contextmanager
def launch_chromium():
    """Yield a headless Chromium with background networking disabled."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM_PATH, args=CHROMIUM_FLAGS)


def wait_until_idle(page):
    """Wait until no script has been running, and no element stale or loading, for MIN_IDLE_MS."""
    page.evaluate("window.idleSince = 0")
    page.wait_for_function(IS_IDLE_SCRIPT, arg=MIN_IDLE_MS, polling=30)


def is_phone(viewport):
    """Return whether `viewport` gets the phone layout."""
    return viewport["width"] < MIN_DESKTOP_WIDTH


def open_session(browser, url, viewport=LAPTOP_VIEWPORT, language="en"):
    """Open `url` in a new browser context with the locale `language`, and return the page once it is idle."""
    device_options = {"has_touch": True, "user_agent": ANDROID_USER_AGENT} if is_phone(viewport) else {}
    page = browser.new_context(viewport=viewport, locale=language, **device_options).new_page()
    page.goto(url)
    page.locator("[data-testid=stMain] :is(.tb, button, input):visible").first.wait_for()
    wait_until_idle(page)
    return page


def click_button(page, name):
    """Click the first button that matches `name`, and wait until the page is idle."""
    page.get_by_role("button", name=name).first.click()
    wait_until_idle(page)


def follow_link(page, title):
    """Click the navigation link with the English `title`, without waiting for the new page."""
    if is_phone(page.viewport_size):
        page.get_by_test_id("stExpandSidebarButton").click()
    elif title in NAVIGATION_GROUPS:
        page.get_by_test_id("stTopNavSection").filter(has_text=_(NAVIGATION_GROUPS[title]), visible=True).last.click()
    link = page.get_by_role("link", name=_(title), exact=True)
    menu_item = page.get_by_role("menuitem", name=_(title), exact=True)
    link.or_(menu_item).click()


def navigate_to(page, title):
    """Open the page with the English `title`, and wait until it is idle."""
    follow_link(page, title)
    wait_until_idle(page)


def open_combobox(page, label):
    """Open the combobox that matches `label`, and return its locator."""
    combobox = page.get_by_role("combobox", name=label)
    combobox.evaluate(SCROLL_TO_CENTER_SCRIPT)  # a scroll event after the click would close the option list
    combobox.click()
    return combobox


def select_option(page, label, option, exact=False):
    """Select `option` in the combobox that matches `label`, and wait until the page is idle."""
    combobox = open_combobox(page, label)
    if combobox.is_editable():  # on a phone, a combobox with few options is read-only
        combobox.fill(option)
    page.get_by_role("option", name=option, exact=exact).first.click()
    wait_until_idle(page)


def answer_question(page, question, option):
    """Click `option` in the button group that contains the text `question`, and wait until the page is idle."""
    button_group = page.get_by_test_id("stButtonGroup").filter(has_text=question)
    button_group.get_by_text(option, exact=True).click()
    wait_until_idle(page)


def fill_field(page, label, value):
    """Submit `value` in the first text input that matches `label`, and wait until the page is idle."""
    field = page.get_by_role("textbox", name=label).first
    field.fill(str(value))
    field.press("Enter")
    wait_until_idle(page)


def toggle_expander(page, title):
    """Click the expander that matches `title`, and wait until the page is idle."""
    page.locator("summary").filter(has_text=title).click()
    wait_until_idle(page)


def upload_file(page, path, index=0):
    """Upload `path` through the file input at `index`, and wait until the server has processed it."""
    file_input = page.locator("input[type=file]").nth(index)
    input_element = file_input.element_handle()
    file_input.set_input_files(path)
    # The app replaces the uploader once it has stored the file.
    page.wait_for_function("element => !element.isConnected", arg=input_element)
    wait_until_idle(page)


def download_file(page, name):
    """Click the first download button that matches `name`, and return the file's bytes."""
    with page.expect_download() as download_info:
        page.get_by_test_id("stDownloadButton").get_by_role("button", name=name).first.click()
    return download_info.value.path().read_bytes()


def count_printed_pages(page, html_bytes):
    """Print `html_bytes` to PDF in the browser context of `page`, and return the page count.

    The paper is A4, unless the document's CSS sets a size.
    """
    print_page = page.context.new_page()
    print_page.set_content(html_bytes.decode())
    pdf_bytes = print_page.pdf(format="A4", prefer_css_page_size=True)
    print_page.close()
    return len(re.findall(rb"/Type\s*/Page\b", pdf_bytes))


def get_slider(page):
    """Return the locator of the trade-off slider."""
    return page.get_by_role("slider", name=_("Trade-off λ"))


def press_slider(page, key, press_count=1):
    """Press `key` on the trade-off slider `press_count` times, and wait until the page is idle.

    The slider debounces key presses. Until it sends the value, `data-screen` is "waiting", so the page is not idle.
    """
    for _press in range(press_count):
        get_slider(page).press(key)
    wait_until_idle(page)
