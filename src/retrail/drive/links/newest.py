"""Handing over only the newest of a stream of things."""

import threading
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Newest(Generic[Item]):
    """A box that holds one item, so that a slow reader never works through a backlog."""

    def __init__(self) -> None:
        self._filled = threading.Condition()
        self._item: Item | None = None

    def put(self, item: Item) -> None:
        with self._filled:
            self._item = item
            self._filled.notify()

    def take(self, timeout_s: float | None) -> Item | None:
        with self._filled:
            self._filled.wait_for(lambda: self._item is not None, timeout_s)
            item, self._item = self._item, None
            return item
