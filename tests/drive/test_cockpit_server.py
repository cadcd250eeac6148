import asyncio
import json
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import aiohttp
import pytest
from cockpit_rig import CRUISE, running_cockpit, until

from retrail import BadInput, Command, Status, open_recording
from retrail.core.pilot import STOP
from retrail.drive.cockpit import serve
from retrail.drive.cockpit.server import WRONG_TOKEN


class Client:
    """Speaks as the page does: each state is answered with a beat, which carries `stick` and is `lag_s` late."""

    def __init__(self, address):
        self.state, self.stick, self.beating, self.lag_s, self.pictures = None, {}, True, 0, 0
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_until_complete, args=[self._talk(address)])
        self.thread.start()
        until(lambda: self.state and self.state["tick"])

    async def _talk(self, address):
        async with aiohttp.ClientSession() as http, http.ws_connect(address.replace("#", "socket?token=")) as wire:
            self.wire = wire
            async for message in wire:
                if message.type is aiohttp.WSMsgType.BINARY:
                    self.pictures += 1
                    continue
                self.state = message.json()
                if self.beating:
                    with suppress(ConnectionError):
                        await self._send("beat", **self.stick)

    def _send(self, action, **fields):
        return self.wire.send_json({"do": action, "seen": self.state["clock"] - self.lag_s, **fields})

    def press(self, action, **fields):
        asyncio.run_coroutine_threadsafe(self._send(action, **fields), self.loop).result()

    def hear(self, words):
        until(lambda: words in json.dumps(self.state))

    def close(self):
        if self.thread.is_alive():
            asyncio.run_coroutine_threadsafe(self.wire.close(), self.loop)
            self.thread.join()


@pytest.fixture
def rig(tmp_path):
    with running_cockpit(tmp_path) as rig:
        rig.page = Client(rig.address)
        yield rig
    rig.page.thread.join()


@pytest.fixture
def driving(rig):
    rig.page.press("repeat", name="hall.route")
    until(lambda: rig.link.command == CRUISE)
    return rig


def holds(link, command):
    """Whether `command` comes into force and then stays for ten frames."""
    until(lambda: link.command == command)
    sent, frames = len(link.commands), link.frames
    until(lambda: link.frames >= frames + 10)
    return set(link.commands[sent:]) <= {command}


def knock(address, token, **options):
    """Ask to stop, and return the first thing that comes back."""

    async def talk():
        url = address.partition("#")[0] + "socket"
        async with aiohttp.ClientSession() as http, http.ws_connect(url, params=token, **options) as wire:
            with suppress(ConnectionError):
                await wire.send_json({"do": "stop"})
            return await wire.receive()

    return asyncio.run(talk())


def test_it_listens_on_loopback_and_sends_the_robot_nothing_while_idle(rig):
    until(lambda: rig.link.frames > 10)
    assert urlsplit(rig.address).hostname == "127.0.0.1"
    assert rig.link.commands == []


@pytest.mark.parametrize("token", [{}, {"token": ""}, {"token": "gué55"}])
def test_without_the_token_nothing_is_shown_or_obeyed(rig, token):
    answer = knock(rig.address, token)
    assert (answer.type, answer.data) == (aiohttp.WSMsgType.CLOSE, WRONG_TOKEN)
    assert rig.session.state()["mode"] == "pilot"


def test_another_origin_is_refused_even_with_the_token(rig):
    url = urlsplit(rig.address)
    for origin in ("http://example.invalid", f"http://127.0.0.1:{url.port + 1}", "null"):
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            knock(rig.address, {"token": url.fragment}, origin=origin)
    assert rig.session.state()["mode"] == "pilot"
    knock(rig.address, {"token": url.fragment}, origin=f"http://{url.netloc}")
    rig.page.hear("stopped")


def test_a_port_in_use_is_answered_with_the_mend(rig):
    with pytest.raises(BadInput, match=r"already in use.*--port"), serve(rig.session, port=urlsplit(rig.address).port):
        pass


def test_stop_holds_against_the_pilot_and_the_stick_until_resume(driving):
    driving.page.press("stop")
    driving.page.stick = {"forward": 1}
    assert holds(driving.link, STOP)
    driving.page.stick = {}
    assert holds(driving.link, STOP)
    driving.page.press("resume")
    until(lambda: driving.link.command == CRUISE)


def test_a_stopped_robot_starts_no_run(rig):
    rig.page.press("stop")
    rig.page.press("home", name="hall.route")
    rig.page.hear("Press Resume first")
    assert rig.link.commands == []


def test_a_takeover_holds_until_resume_and_is_marked_in_the_recording(driving):
    page, link, by_hand = driving.page, driving.link, Command(vx=0.5, yaw_rate=-0.7)
    page.press("record", name="lap one")
    assert holds(link, CRUISE)
    page.stick = {"forward": 7, "left": -0.5}
    assert holds(link, by_hand)
    page.stick = {}
    assert holds(link, STOP)
    page.press("resume")
    assert holds(link, CRUISE)
    page.press("end recording")
    page.hear("Saved lap one.mcap")

    marked = {(sample.command, sample.takeover) for sample in open_recording(driving.folder / "lap one.mcap").samples()}

    assert {(CRUISE, False), (by_hand, True)} <= marked
    assert not {(CRUISE, True), (by_hand, False)} & marked


@pytest.mark.parametrize("loss", ["closed", "silent", "late"])
def test_losing_the_page_that_started_a_run_stops_it_though_another_is_watching(driving, loss):
    watcher = Client(driving.address)
    if loss == "closed":
        driving.page.close()
    driving.page.beating, driving.page.lag_s = loss != "silent", 2 * (loss == "late")

    watcher.hear("connection to the cockpit was lost")
    assert holds(driving.link, STOP)
    watcher.press("resume")
    assert holds(driving.link, CRUISE)


def test_a_watcher_may_leave(driving):
    Client(driving.address).close()
    assert holds(driving.link, CRUISE)


def test_late_input_moves_nothing(rig):
    rig.page.lag_s, rig.page.stick = 2, {"forward": 1}
    rig.page.press("repeat", name="hall.route")
    rig.page.hear("too slow")
    assert holds(rig.link, STOP)


def test_a_page_that_shows_no_pictures_is_sent_no_backlog(rig):
    until(lambda: rig.link.frames > 15)
    assert rig.page.pictures == 1


@pytest.mark.parametrize(
    ("end", "notice"),
    [
        (lambda rig: setattr(rig.shelf.cruiser, "status", Status.ARRIVED), "Arrived after"),
        (lambda rig: setattr(rig.shelf.cruiser, "error", ZeroDivisionError("oops")), "ZeroDivisionError: oops"),
        (lambda rig: rig.page.press("end run"), "You ended the run"),
    ],
)
def test_every_end_is_told_and_leaves_the_robot_still_and_drivable(driving, end, notice):
    end(driving)
    driving.page.hear(notice)
    assert holds(driving.link, STOP)
    driving.page.stick = {"forward": -0.5}
    until(lambda: driving.link.command == Command(vx=-0.25))


def test_nobody_drives_blind(rig):
    rig.page.stick = {"forward": 1}
    until(lambda: rig.link.command.vx == 0.5)
    rig.link.blind = True
    rig.page.hear("No picture is arriving")
    assert holds(rig.link, STOP)


def test_a_page_reaches_no_file_outside_the_folder_and_replaces_none(rig):
    (rig.folder / "lap.mcap").write_bytes(b"precious")
    rig.page.press("repeat", name=f"../{rig.folder.name}/hall.route")
    rig.page.hear("is not among the routes")
    rig.page.press("record", name="../lap")
    rig.page.hear("cannot name a file")
    rig.page.press("record", name="lap")
    until((rig.folder / "lap-2.mcap").exists)
    assert (rig.folder / "lap.mcap").read_bytes() == b"precious"


def test_the_command_records_teaches_and_homes_in_the_simulator_and_saves_on_sigterm(tmp_path):
    command = [sys.executable, "-m", "retrail", "cockpit", "--link", "sim:?seed=3", "--port", "0", "--folder", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            page = Client(process.stdout.readline().strip())
            page.press("record", name="hall")
            page.stick = {"forward": 1}
            until(lambda: page.state["recording"] and page.state["recording"]["seconds"] > 3)
            page.stick = {}
            page.press("end recording")
            page.hear("Saved hall.mcap")
            page.press("teach", name="hall.mcap")
            page.hear("Taught hall.route")
            until(lambda: page.state["teaching"] is None)
            page.press("record", name="way home")
            page.press("home", name="hall.route")
            until(lambda: page.state["tick"] and page.state["tick"]["progress"] is not None)
        finally:
            process.send_signal(signal.SIGTERM)

    assert process.returncode == 0
    way_home = open_recording(tmp_path / "way home.mcap")
    assert way_home.problems == []
    assert way_home.details["topics"]["/retrail/status"]["messages"] > 0
