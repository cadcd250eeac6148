"""Pictures of routes for people: captioned panels, and a frame beside its match."""

import math

import cv2
import numpy as np

from retrail.core.frame import Frame
from retrail.core.pictures import resize
from retrail.route.locating import Location
from retrail.route.route import Route

INK, PAPER, GOOD, BAD = (235, 235, 235), (32, 35, 41), (70, 190, 110), (235, 90, 80)
PANEL = (400, 300)


def captioned(image: np.ndarray | None, caption: str, size: tuple[int, int] = PANEL) -> np.ndarray:
    """A panel of `size` that holds the picture, whole, under a caption."""
    width, height = size
    panel = np.full((height + 24, width, 3), PAPER, np.uint8)
    if image is not None:
        scale = min(width / image.shape[1], height / image.shape[0])
        columns, rows = round(image.shape[1] * scale), round(image.shape[0] * scale)
        top, left = 24 + (height - rows) // 2, (width - columns) // 2
        panel[top : top + rows, left : left + columns] = resize(image, columns, rows)
    write(panel, caption, (8, 17))
    return panel


def write(image: np.ndarray, text: str, place: tuple[int, int], colour: tuple[int, int, int] = INK) -> None:
    cv2.putText(image, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.48, colour, 1, cv2.LINE_AA)


def side_by_side(route: Route, frame: Frame, found: Location) -> np.ndarray:
    size = PANEL[0], min(round(PANEL[0] * frame.image.shape[0] / frame.image.shape[1]), 500)
    taught = None if found.key is None else route.key_frames[found.key]
    live = captioned(frame.image, f"live, frame {frame.index}", size)
    matched = captioned(
        taught.image if taught else None, f"taught, frame {taught.index}" if taught else "no match", size
    )
    strip = np.full((52, 2 * size[0], 3), PAPER, np.uint8)
    cv2.line(strip, (12, 40), (strip.shape[1] - 12, 40), (80, 84, 92), 6)
    if found.progress is None or found.heading is None:
        write(strip, str(found.status), (10, 22), BAD)
    else:
        degrees = math.degrees(found.heading)
        turned = f"turned {abs(degrees):.1f} degrees {'left' if degrees > 0 else 'right'} of the taught view"
        write(strip, f"{found.status}    {found.progress:.0%} along    {turned}", (10, 22), GOOD)
        cv2.line(strip, (12, 40), (12 + round(found.progress * (strip.shape[1] - 24)), 40), GOOD, 6)
        foot = np.array([size[0] // 2, len(live) - 8])  # the arrow shows which way the teacher faced
        tip = foot + np.rint(50 * np.array([math.sin(found.heading), -math.cos(found.heading)])).astype(int)
        cv2.arrowedLine(live, foot.tolist(), tip.tolist(), GOOD, 3, cv2.LINE_AA, tipLength=0.3)
    return np.vstack([np.hstack([live, matched]), strip])
