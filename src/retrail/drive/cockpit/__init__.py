"""The cockpit: one web page from which to drive, record, teach, repeat and home."""

from retrail.drive.cockpit.server import serve
from retrail.drive.cockpit.session import Session
from retrail.drive.cockpit.shelf import Shelf

__all__ = ["Session", "Shelf", "serve"]
