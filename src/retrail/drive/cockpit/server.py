"""The cockpit's web server. The page is public; all it shows and does goes through one WebSocket, behind the token."""

import asyncio
import json
import math
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from aiohttp import WSMsgType, web

from retrail.core.errors import BadInput
from retrail.core.pictures import encode_jpeg, shrink_to
from retrail.drive.cockpit.session import FLY, Session
from retrail.drive.cockpit.shelf import JOBS

STATE_EVERY_S = 0.05
MAX_LAG_S = 0.6  # input that answers a state older than this was sent half blind, or sat in a queue
WRONG_TOKEN = 4401  # a WebSocket close code; the page knows it too
_PAGE = Path(__file__).parent / "page"
_FILES = {"/": "index.html", "/cockpit.js": "cockpit.js", "/sticks.js": "sticks.js", "/cockpit.css": "cockpit.css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-cache",
    "X-Content-Type-Options": "nosniff",
}
_LIST_EVERY_S = 0.5
_PICTURE_PX, _PICTURE_QUALITY = 640, 70
_MAX_REQUEST_BYTES = 4096


@contextmanager
def serve(session: Session, host: str = "127.0.0.1", port: int = 8642) -> Iterator[str]:
    """Serve from a thread of its own, and yield the address to open, which holds a fresh token."""
    token, sockets = secrets.token_urlsafe(16), set[web.WebSocketResponse]()

    async def send_file(request: web.Request) -> web.FileResponse:
        return web.FileResponse(_PAGE / _FILES[request.path], headers=_HEADERS)

    async def connect(request: web.Request) -> web.WebSocketResponse:
        if (origin := request.headers.get("Origin")) is not None and urlsplit(origin).netloc != request.host:
            raise web.HTTPForbidden(text="The cockpit takes no requests from other sites.")
        wire = web.WebSocketResponse(max_msg_size=_MAX_REQUEST_BYTES, compress=False, heartbeat=10, timeout=1)
        await wire.prepare(request)
        if not secrets.compare_digest(request.query.get("token", "").encode(errors="replace"), token.encode()):
            await wire.close(code=WRONG_TOKEN)  # unlike an HTTP status, this is something a page can read
            return wire
        sockets.add(wire)
        try:
            await _Page(session, wire).talk()
        finally:
            sockets.discard(wire)
        return wire

    async def hang_up(_: web.Application) -> None:
        await asyncio.gather(*(wire.close() for wire in sockets))

    app = web.Application()
    app.add_routes([web.get("/socket", connect), *(web.get(path, send_file) for path in _FILES)])
    app.on_shutdown.append(hang_up)
    loop, runner = asyncio.new_event_loop(), web.AppRunner(app, access_log=None, shutdown_timeout=1)
    thread = threading.Thread(target=loop.run_forever, name="cockpit server", daemon=True)
    thread.start()
    try:
        port = asyncio.run_coroutine_threadsafe(_listen(runner, host, port), loop).result()
        name = socket.gethostname() if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        yield f"http://{name}:{port}/#{token}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _listen(runner: web.AppRunner, host: str, port: int) -> int:
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise BadInput(f"Cannot listen on {host}:{port}: {cause}. Choose another --port or --host.") from error
    return int(runner.addresses[0][1])


class _Page:
    """One open page. It is sent a picture only once it has shown the last, so a slow network drops them, not delays."""

    def __init__(self, session: Session, wire: web.WebSocketResponse) -> None:
        self._session, self._wire = session, wire
        self._shown: dict[int, np.ndarray] = {}
        self._awaited: set[int] = set()
        self._steering = self._lagging = False

    async def talk(self) -> None:
        showing = asyncio.create_task(self._keep_showing())
        try:
            async for message in self._wire:
                if message.type is WSMsgType.TEXT:
                    self._obey(json.loads(message.data))
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError):
            pass  # not our page's language, so hang up
        finally:
            showing.cancel()
            self._steer(0, 0)
            self._session.leave(self)

    def _obey(self, request: dict[str, Any]) -> None:
        session, name = self._session, str(request.get("name", ""))
        try:
            match request["do"]:
                case "stop":
                    session.stop()
                case "end run":
                    session.end_run()
                case "shown":
                    self._awaited.discard(request["view"])
                case "record":
                    session.record(name)
                case "end recording":
                    session.end_recording()
                case "teach":
                    session.teach(name)
                case _:
                    self._move(request, name)
        except BadInput as error:
            session.tell(str(error), bad=True)

    def _move(self, request: dict[str, Any], name: str) -> None:
        """Whatever can set the robot moving counts only while the page is up to date."""
        action, forward, left = request["do"], float(request.get("forward", 0)), float(request.get("left", 0))
        if not math.isfinite(forward + left):
            raise ValueError("not a stick position")
        self._lagging = not 0 <= time.monotonic() - float(request["seen"]) <= MAX_LAG_S
        if action == "beat" and self._lagging:
            if forward or left or self._steering:  # a late hand on the stick still takes the robot from its pilot
                self._session.steer(0, 0)
            self._steering = False
        elif action == "beat":
            self._session.heartbeat(self)
            self._steer(forward, left)
        elif self._lagging:
            raise BadInput("The connection is too slow to drive by. Try again, nearer to the access point.")
        elif action == "resume":
            self._session.resume(self)
        elif action == "intend":
            self._session.intend(name)
        elif action in (*JOBS, FLY):
            self._session.start(action, name, self)

    def _steer(self, forward: float, left: float) -> None:
        if forward or left or self._steering:
            self._session.steer(forward, left)
        self._steering = bool(forward or left)

    async def _keep_showing(self) -> None:
        session, listed_at = self._session, -math.inf
        with suppress(ConnectionError):
            while True:
                state = {**session.state(), "clock": time.monotonic(), "lagging": self._lagging}
                if state["clock"] - listed_at >= _LIST_EVERY_S:
                    state["files"], listed_at = await asyncio.to_thread(session.shelf.listing), state["clock"]
                await self._wire.send_json(state)
                tick = session.control.latest
                for view, image in enumerate((tick.frame.image if tick else None, session.mind)):
                    if image is not None and view not in self._awaited and image is not self._shown.get(view):
                        self._shown[view] = image
                        self._awaited.add(view)
                        await self._wire.send_bytes(bytes([view]) + await asyncio.to_thread(_jpeg, image))
                await asyncio.sleep(STATE_EVERY_S)


def _jpeg(image: np.ndarray) -> bytes:
    return encode_jpeg(shrink_to(image, _PICTURE_PX), _PICTURE_QUALITY)
