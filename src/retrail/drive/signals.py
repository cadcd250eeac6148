"""Ending a run in good order when the process is told to quit."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# A dropped SSH session sends SIGHUP. Ctrl-Z sends SIGTSTP, and a suspended program would leave the wheels turning.
_NAMES = "SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP"
QUIT_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


@contextmanager
def on_quit_signals(handle: Callable[[str], None]) -> Iterator[None]:
    """Call `handle` with the signal's name. Only the main thread can listen; elsewhere this does nothing."""
    previous = {}
    if threading.current_thread() is threading.main_thread():
        for number in QUIT_SIGNALS:
            if not (number.name == "SIGHUP" and signal.getsignal(number) is signal.SIG_IGN):  # honour nohup
                previous[number] = signal.signal(number, lambda caught, _: handle(signal.Signals(caught).name))
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)


def interrupt(signal_name: str) -> None:
    """A handler that makes every signal to quit unwind the program, as Ctrl-C does."""
    raise KeyboardInterrupt(signal_name)
