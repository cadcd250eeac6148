"""Writing files so that a failure leaves the old one whole."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from retrail.core.errors import BadInput


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a path beside `path`, with the same suffix, that takes its place only if the block succeeds."""
    path = Path(path)
    draft = path.parent / f".{uuid.uuid4().hex[:12]}{path.suffix}"
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    finally:
        if draft.exists():
            draft.unlink()


def require_free(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any long work, an output that could not be written or would destroy a file."""
    if not path.parent.is_dir():
        raise BadInput(f"The folder {path.parent} does not exist. Make it first, or choose another place.")
    if path.is_dir():
        raise BadInput(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
        raise BadInput(f"{path} is also an input, which writing it would destroy. Choose another name.")
    if path.exists() and not overwrite:
        raise BadInput(f"{path} already exists. Choose another name, or add --force to replace it.")


def make_folder(path: Path) -> None:
    """Make a folder to write into, unless it is there."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot make the folder {path}: {error.strerror}. Choose another place.") from error
