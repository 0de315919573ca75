"""One interface to Chromium and Firefox, and an in-process HTTP server for them."""

import shutil
import threading
from contextlib import contextmanager

import uvicorn
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from tests.support import find_tool, wait_until


class Tab:
    """The operations that are the same in any browser."""

    def get_text(self, selector="main"):
        return self.evaluate(f"document.querySelector({selector!r}).innerText")

    def follow_control(self, label):
        """Click the link or button with `label`, and wait for the next page."""
        with self.expect_navigation():
            self.click_element(f'//*[self::a or self::button][contains(., "{label}")]')

    def submit_keys(self, keys=""):
        self.type_keys(keys)
        with self.expect_navigation():
            self.press_key("Enter")


class ChromiumTab(Tab):
    def __init__(self, page):
        self.page = page
        self.goto, self.reload, self.evaluate = page.goto, page.reload, page.evaluate
        self.type_keys, self.press_key = page.keyboard.type, page.keyboard.press
        self.go_back, self.expect_navigation = page.go_back, page.expect_navigation
        self.clear_cookies = page.context.clear_cookies

    def click_element(self, xpath):
        self.page.locator(xpath).first.click()


class FirefoxTab(Tab):
    def __init__(self, driver):
        self.driver = driver
        self.goto, self.go_back, self.reload = driver.get, driver.back, driver.refresh
        self.clear_cookies = driver.delete_all_cookies

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def type_keys(self, keys):
        ActionChains(self.driver).send_keys(keys).perform()

    def press_key(self, key):
        self.type_keys({"Enter": Keys.ENTER, "ArrowDown": Keys.DOWN, "ArrowUp": Keys.UP}[key])

    def click_element(self, xpath):
        self.driver.find_element(By.XPATH, xpath).click()

    @contextmanager
    def expect_navigation(self):
        self.evaluate("window.isStale = true")
        yield
        wait_until(lambda: self.evaluate("!window.isStale && document.readyState == 'complete'"))


def start_firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox") or find_tool("firefox-esr")
    options.add_argument("--headless")
    options.set_preference("dom.ipc.processPrelaunch.enabled", False)  # spare processes cost time
    # Naming the driver keeps Selenium from downloading one.
    return webdriver.Firefox(options, webdriver.FirefoxService(find_tool("geckodriver")))


@contextmanager
def serve_in_thread(app, listener, **settings):
    config = uvicorn.Config(app, log_level="warning", ws="none", lifespan="off", **settings)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    try:
        yield
    finally:
        server.should_exit = server.force_exit = True
        thread.join()
