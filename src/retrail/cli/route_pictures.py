"""Pictures of routes for people: the verdict on one, and a frame beside its match."""

import math
from pathlib import Path
from textwrap import fill

import cv2
import numpy as np

from retrail.core.files import atomic_path
from retrail.core.frame import Frame
from retrail.core.pictures import resize
from retrail.route.locating import Location
from retrail.route.route import Route
from retrail.route.verdict import ADVICE, problems

INK, PAPER, GOOD, BAD = (235, 235, 235), (32, 35, 41), (70, 190, 110), (235, 90, 80)
PANEL = (400, 300)
MOST_LISTED, THUMBNAILS = 6, 6


def draw_verdict(route: Route, path: Path) -> None:
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 7), layout="constrained")
    above, below = figure.subfigures(2, 1, squeeze=False, height_ratios=[3.2, 1])[:, 0]
    plan, words = above.subplots(1, 2, width_ratios=[3, 2])
    x, y = route.poses[:, :2].T
    plan.plot(x, y, color="#2f7d4f", linewidth=1.5, zorder=3)
    for number, kind in enumerate(ADVICE):
        for order, weakness in enumerate(w for w in route.weaknesses if w.kind == kind):
            part, colour = slice(max(weakness.first - 1, 0), weakness.last + 1), colormaps["tab10"]((number + 3) % 10)
            plan.plot(
                x[part],
                y[part],
                color=colour,
                linewidth=9,
                alpha=0.6,
                solid_capstyle="round",
                label=None if order else kind,
            )
    for name, key in [("start", 0), ("end", -1), *route.marks.items()]:
        plan.plot(x[key], y[key], "o", color="#222", zorder=4)
        plan.annotate(name, (x[key], y[key]), xytext=(6, 6), textcoords="offset points", parse_math=False)
    plan.set(xlabel="metres", ylabel="metres", title=f"{route.length_m:.1f} m, {len(route)} key frames")
    plan.set_aspect("equal", "datalim")
    plan.margins(0.1)
    if route.weaknesses:
        plan.legend()
    sentences = problems(route) or ["No weak stretch was found."]
    more = [f"And {len(sentences) - MOST_LISTED} more; see `retrail info`."] * (len(sentences) > MOST_LISTED)
    words.text(
        0, 1, "\n\n".join(fill(text, 58) for text in sentences[:MOST_LISTED] + more), va="top", size=9, parse_math=False
    )
    words.axis("off")

    weak = {(w.first + w.last) // 2: w.kind for w in route.weaknesses[: THUMBNAILS - 2]}
    keys = sorted({*weak, *np.linspace(0, len(route) - 1, THUMBNAILS - len(weak)).astype(int).tolist()})
    for axes, key in zip(below.subplots(1, len(keys), squeeze=False)[0], keys, strict=True):
        axes.imshow(route.key_frames[key].image)
        axes.set_title(f"{route.along_m[key]:.1f} m {weak.get(key, '')}", size=9)
        axes.axis("off")
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=100)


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
