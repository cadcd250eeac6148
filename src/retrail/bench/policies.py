"""Scoring a user's own policy, named as `module:Class`.

The module is anything that Python can import, from the current folder too, or the path of a `.py` file. A new object is
made for each trial. Its constructor is given, by keyword, those of the benchmark's offers that it names.

| Benchmark | Offers | The object has |
|---|---|---|
| paper | `demonstration`, `camera`, `vehicle` | `act(image)`: 0 stay, 1 forward, 2 left, 3 right |
| lane, flight | `camera`, `vehicle`, and what their docs add | `step(frame, applied)`, which returns a `retrail.Step` |

Pass the name, not the class, to worker processes, and call `make_policy` there. Policies print, so run their trials
under `redirect_stdout(sys.stderr)`.
"""

import hashlib
import inspect
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

from retrail.core.errors import BadInput


def is_own_policy(name: str) -> bool:
    return ":" in name


def policy_class(name: str, method: str = "step") -> type:
    """The class that `name` names, which must have `method`. Call it before long work, to refuse a wrong name."""
    where, _, class_name = name.rpartition(":")
    path = Path(where)
    folder, module_name = (path.resolve().parent, path.stem) if where.endswith(".py") else (Path.cwd(), where)
    if not all(part.isidentifier() for part in [*module_name.split("."), class_name]):
        raise BadInput(
            f"{name!r} does not name a class. Write it as in my_policies:Follower or folder/mine.py:Follower."
        )
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that a stray file cannot stand in for a library
    try:
        with redirect_stdout(sys.stderr):
            module = import_module(module_name)
    except (ImportError, SyntaxError) as error:
        raise BadInput(f"Cannot import {where}: {error}. Run from its folder, or give its file's path.") from error
    if where.endswith(".py") and Path(module.__file__ or "").resolve() != path.resolve():
        raise BadInput(f"Python already has a module called {module_name}. Check the path, or rename {where}.")
    found = getattr(module, class_name, None)
    if not inspect.isclass(found):
        classes = [key for key, value in vars(module).items() if inspect.isclass(value) and hasattr(value, method)]
        raise BadInput(
            f"{module.__name__} has no class {class_name}. Its policies are: {', '.join(classes) or 'none'}."
        )
    if not callable(getattr(found, method, None)):
        raise BadInput(f"{name} has no method {method}(), which this benchmark calls. See docs/paper.md.")
    return found


def make_policy(name: str, method: str = "step", /, **offers: Any) -> Any:
    """A new object of the class that `name` names."""
    found = policy_class(name, method)
    signature = inspect.signature(found)
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    wanted = {key: value for key, value in offers.items() if takes_all or key in signature.parameters}
    try:
        signature.bind(**wanted)
    except TypeError as error:
        raise BadInput(f"Cannot make a {name}: {error}. Its constructor may ask for: {', '.join(offers)}.") from error
    with redirect_stdout(sys.stderr):
        return found(**wanted)


def policy_fingerprint(name: str, method: str = "step") -> str:
    """Of the class's name and source file. It cannot see the weights or the other modules that the class loads."""
    source = Path(inspect.getfile(policy_class(name, method))).read_bytes()
    return hashlib.sha256(name.encode() + source).hexdigest()[:10]
