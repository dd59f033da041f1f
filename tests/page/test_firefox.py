"""The page's main jobs in Debian's Firefox, which Playwright cannot drive."""

import pytest
from marionette_driver.errors import MarionetteException
from marionette_driver.marionette import Marionette

from tests.helpers.support import require_program, wait_until
from tests.page.hosts import FULL, is_stopped, link, newest_events


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def see(self, text):
        wait_until(lambda: text in self.driver.find_element("tag name", "body").text)

    def do(self, path, act=lambda element: element.click()):
        """Act on the element at this XPath, once it is there and would take a press."""

        def attempt():
            try:
                act(self.driver.find_element("xpath", f"{path}[not(@aria-disabled or @disabled)]"))
            except MarionetteException:
                return False
            return True

        wait_until(attempt)

    def press(self, label):
        # By key, since a click is ignored if the button moves in that instant.
        self.do(f"//button[.='{label}']", lambda element: element.send_keys(" "))


@pytest.fixture
def firefox(tmp_path):
    prefs = {
        "network.dns.disabled": True,  # It may reach loopback, and nothing else.
        "browser.download.folderList": 2,
        "browser.download.dir": str(tmp_path),
    }
    path, log = require_program("firefox-esr"), str(tmp_path / "gecko.log")
    driver = Marionette(bin=path, headless=True, port=0, gecko_log=log, prefs=prefs)
    try:
        driver.start_session()
        yield Firefox(driver)
    finally:
        driver.cleanup()


def test_a_mission_is_started_stopped_taken_up_and_looked_up(firefox, host, tmp_path):
    firefox.driver.navigate(link(host, FULL))
    firefox.do("//summary[.='Survey']")
    firefox.do("//details[@open]//input", lambda field: field.send_keys("1"))
    firefox.press("Start")
    firefox.see("Room a1?")
    firefox.press("no")
    firefox.see("Room b?")
    firefox.do("//button[@id='stop']")
    firefox.see("Stopped: confirmed")
    firefox.press("Resume")
    wait_until(lambda: not is_stopped(host))
    firefox.do("//summary[.='Do what remains']")
    firefox.press("Go on from there")
    firefox.see("Room b?")
    firefox.press("yes")
    wait_until(lambda: newest_events(host)[-1]["type"] == "run.finished")
    firefox.do("//a[.='History']")
    firefox.do("//*[@id='history']//li[1][contains(., 'takes up')]//a")
    firefox.see("Room b (2 of 2)")
    firefox.press("Download")
    wait_until(lambda: any(it.stat().st_size for it in tmp_path.glob("*-said.csv")))
    (saved,) = tmp_path.glob("*-said.csv")
    assert saved.read_text("utf-8-sig").split() == ["room,said", "a1,no", "b,yes"]
