"""The page itself, in Chromium."""

import re
import shutil

import pytest
from cockpit_rig import CRUISE, running_cockpit, until
from playwright.sync_api import expect, sync_playwright

from retrail import Command, Status, open_recording
from retrail.core.pilot import STOP

PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def rig(tmp_path):
    with running_cockpit(tmp_path, patience_s=60) as rig:  # a browser may stall; the server's tests cover the timeouts
        yield rig


@pytest.fixture
def open_page(browser, rig):
    errors = []

    def opened(**device):
        page = browser.new_context(**device).new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(rig.address)
        expect(page.locator("#status")).to_have_text("ready")
        return page

    yield opened
    for context in browser.contexts:
        context.close()
    assert errors == []


def top_colour(page, canvas):
    return page.locator(canvas).evaluate("canvas => [...canvas.getContext('2d').getImageData(30, 2, 1, 1).data]")


def test_record_by_keys_then_repeat_take_over_stop_and_arrive(open_page, rig):
    page = open_page()
    until(lambda: top_colour(page, "#live")[0] > 200)
    expect(page.locator("#timing")).to_have_text(re.compile(r"\d+ Hz · \d+ ms"))

    page.locator("#name").press_sequentially("west wing")  # these keys must not drive, nor the space stop
    page.click("#record")
    expect(page.locator("#recording")).to_be_visible()
    assert rig.link.commands == []
    page.keyboard.down("w")
    page.keyboard.down("ArrowLeft")
    expect(page.locator("#velocity")).to_have_text("0.25 m/s 0.70 rad/s left")
    page.keyboard.up("w")
    page.keyboard.up("ArrowLeft")
    until(lambda: rig.link.command == STOP)
    page.click("#record")
    expect(page.locator("#recordings")).to_have_value("west wing.mcap")
    samples = open_recording(rig.folder / "west wing.mcap").samples()
    assert (Command(vx=0.25, yaw_rate=0.7), False) in {(sample.command, sample.takeover) for sample in samples}

    page.click("#repeat")
    expect(page.locator("#job")).to_have_text("40% · Repeating hall.route")
    expect(page.locator("#memory")).to_be_visible()
    until(lambda: top_colour(page, "#mind")[0] > 200)
    page.keyboard.press("d")
    expect(page.locator("#status")).to_have_text("manual")
    page.click("#resume")
    expect(page.locator("#status")).to_have_text("driving")
    page.keyboard.press("Space")
    expect(page.locator("#status")).to_have_text("stopped")
    until(lambda: rig.link.command == STOP)
    page.click("#resume")
    until(lambda: rig.link.command == CRUISE)
    rig.shelf.cruiser.status = Status.ARRIVED
    expect(page.locator("#notice")).to_contain_text("Arrived")


def test_on_a_phone_a_finger_drives_and_a_second_finger_stops(open_page, rig):
    page = open_page(**PHONE)
    stick, stop = page.locator("#pad").bounding_box(), page.locator("#stop").bounding_box()
    assert stop["y"] + stop["height"] <= 640
    assert min(stop["width"], stop["height"]) >= 60
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    screen = page.context.new_cdp_session(page)
    up_and_right = {"id": 0, "x": stick["x"] + 0.8 * stick["width"], "y": stick["y"] + 0.2 * stick["height"]}
    on_stop = {"id": 1, "x": stop["x"] + 20, "y": stop["y"] + 20}

    screen.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [up_and_right]})
    until(lambda: rig.link.command.vx > 0.1 and rig.link.command.yaw_rate < -0.1)
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    until(lambda: rig.link.command == STOP)
    screen.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [up_and_right]})
    until(lambda: rig.link.command.vx > 0.1)
    screen.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [up_and_right, on_stop]})

    expect(page.locator("#status")).to_have_text("stopped")
    until(lambda: rig.link.command == STOP)


def test_a_gamepad_drives_once_it_has_been_seen_at_rest(open_page, rig):
    page = open_page()
    page.evaluate(
        "window.gamepad = {id: 'a', axes: [0, -1], buttons: [{}, {}]}; navigator.getGamepads = () => [gamepad]"
    )
    page.wait_for_timeout(400)
    assert rig.link.commands == []
    page.evaluate("gamepad.axes = [0.05, 0]")
    page.evaluate("new Promise(done => setTimeout(done, 400))")  # on the page's own clock, so that it is polled
    page.evaluate("gamepad.axes = [1, -1]")
    until(lambda: rig.link.command == Command(vx=0.25, yaw_rate=-0.7))
    page.evaluate("gamepad.buttons[1].pressed = true")
    expect(page.locator("#status")).to_have_text("stopped")


def test_a_key_held_when_the_window_loses_focus_is_let_go(open_page, rig):
    page = open_page()
    page.keyboard.down("w")
    until(lambda: rig.link.command.vx > 0)
    page.evaluate("dispatchEvent(new Event('blur'))")
    until(lambda: rig.link.command == STOP)


def test_names_show_as_text_and_a_reload_stops_the_run(open_page, rig):
    name = "<img src=x onerror=alert(1)>.route"
    (rig.folder / name).touch()
    page = open_page()
    page.select_option("#routes", name)
    page.click("#home")
    expect(page.locator("#job")).to_contain_text(f"Homing on {name}")
    expect(page.locator("#status")).to_have_text("driving")
    assert (page.locator("img").count(), rig.shelf.cruiser.job) == (0, "home")

    page.reload()

    expect(page.locator("#reason")).to_have_text("The connection to the cockpit was lost.")
    until(lambda: rig.link.command == STOP)


def test_a_wrong_token_is_explained(browser, rig):
    page = browser.new_page()
    page.goto(rig.address[:-1])
    expect(page.locator("#reason")).to_contain_text("lacks the right token")
    page.close()
