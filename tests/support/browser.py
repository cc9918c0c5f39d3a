"""Chromium, and the ways in which the tests look at a page in it."""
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
