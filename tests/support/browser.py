"""Chromium, and the ways in which the tests look at a page in it."""
import base64
import hashlib
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from flows import show
from harness import need, wait_for


class Page:
    def __init__(self, driver, path):
        self.driver, self.path = driver, path

    def open(self, text, *args):
        self.path.write_text(show(text, *args))
        self.driver.get(self.path.as_uri())

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def ask(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def go_back(self, steps):
        """In one move.  history.go() will not do, since chromedriver runs a script again if the
        document is replaced before the script has answered."""
        history = self.driver.execute_cdp_cmd("Page.getNavigationHistory", {})
        entry = history["entries"][history["currentIndex"] - steps]
        self.driver.execute_cdp_cmd("Page.navigateToHistoryEntry", {"entryId": entry["id"]})

    def texts(self, selector):
        """Of the elements that are neither hidden nor folded away."""
        return self.ask(f"[...document.querySelectorAll('{selector}')]"
                        ".filter(e => e.checkVisibility()).map(e => e.textContent)")

    def in_sight(self, selector):
        return self.ask(f"[...document.querySelectorAll('{selector}')].filter(e => {{"
                        "const box = e.getBoundingClientRect();"
                        "return box.height && box.top >= 0 && box.top < innerHeight;"
                        "}).map(e => e.textContent)")

    def search(self, words, result):
        self.find("#search").clear()
        self.find("#search").send_keys(words)
        wait_for(lambda: self.find("#found").text == result, lambda: self.find("#found").text)

    def color(self, selector, part="color"):
        return self.ask(f"getComputedStyle(document.querySelector('{selector}'))['{part}']")

    def expect_strict_policy(self):
        """The policy admits the page's own style sheet and script, and the browser enforces it."""
        def source(tag):
            text = self.ask(f"document.querySelector('{tag}').textContent")
            return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

        policy = self.find("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
        assert dict(directive.split(" ", 1) for directive in policy.split("; ")) == {
            "default-src": "'none'", "base-uri": "'none'", "form-action": "'none'",
            "style-src": source("style"), "script-src": source("script")}
        self.ask("document.body.append(Object.assign(document.createElement('script'),"
                 "{text: 'window.ran = true'}))")
        self.ask("document.body.setAttribute('style', 'color: rgb(1, 2, 3)')")
        assert self.ask("window.ran") is None and self.color("body") != "rgb(1, 2, 3)"
        refusals = [line["message"] for line in self.driver.get_log("browser")]
        assert len(refusals) == 2 and all("Content Security Policy" in line for line in refusals)


@pytest.fixture(scope="module")
def driver():
    need(shutil.which("chromium") and shutil.which("chromedriver"), "needs Chromium")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "disable-gpu", "disable-quic", "disable-background-networking",
                 "disable-component-update", "disable-dev-shm-usage", "window-size=1200,800"):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver
