"""The picture that `retrail teach` leaves: the path with its weak stretches, the verdict, and some views.

It is drawn with Pillow, because a Matplotlib figure takes as long as teaching from half a minute of video.
"""

import math
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from textwrap import fill

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from retrail.core.files import atomic_path
from retrail.route.route import Route
from retrail.route.verdict import ADVICE, problems

SIZE, PLAN, WORDS, STRIP = (1100, 700), (20, 40, 660, 500), (690, 40), (20, 545, 1080, 690)
MOST_LISTED, THUMBNAILS = 6, 6
FINER = 2  # the plan is drawn this much larger and shrunk, which smooths its lines
INK, GRID, PATH = "#222", "#e6e6e6", "#2f7d4f"
_COLOURS = "#e67d7e", "#bfa4d7", "#ba9a93", "#eeadda", "#b2b2b2", "#d7d77a", "#74d8e2", "#ffb26e"


def draw_verdict(route: Route, path: Path) -> None:
    sheet = Image.new("RGB", SIZE, "white")
    pen = ImageDraw.Draw(sheet)
    sheet.paste(_plan(route), PLAN[:2])
    pen.text(((PLAN[0] + PLAN[2]) / 2, 22), f"{route.length_m:.1f} m, {len(route)} key frames", INK, _font(17), "mm")
    sentences = problems(route) or ["No weak stretch was found."]
    more = [f"And {len(sentences) - MOST_LISTED} more; see `retrail info`."] * (len(sentences) > MOST_LISTED)
    pen.text(WORDS, "\n\n".join(fill(text, 58) for text in sentences[:MOST_LISTED] + more), INK, _font(12), spacing=2)

    weak = {(w.first + w.last) // 2: w.kind for w in route.weaknesses[: THUMBNAILS - 2]}
    keys = sorted({*weak, *np.linspace(0, len(route) - 1, THUMBNAILS - len(weak)).astype(int).tolist()})
    pitch = (STRIP[2] - STRIP[0]) // len(keys)
    for place, key in enumerate(keys):
        view, middle = Image.fromarray(route.key_frames[key].image), STRIP[0] + place * pitch + pitch // 2
        view.thumbnail((pitch - 10, STRIP[3] - STRIP[1]))
        sheet.paste(view, (middle - view.width // 2, STRIP[1]))
        pen.text((middle, STRIP[1] - 5), f"{route.along_m[key]:.1f} m {weak.get(key, '')}", INK, _font(12), "ms")
    with atomic_path(path) as draft:
        sheet.save(draft, "PNG", compress_level=2)


def _plan(route: Route) -> Image.Image:
    size = FINER * np.subtract(PLAN[2:], PLAN[:2])
    plan = Image.new("RGB", tuple(size.tolist()), "white")
    pen, font, places = ImageDraw.Draw(plan), _font(13 * FINER), route.poses[:, :2] * (1, -1)
    px_per_m = 0.78 * float((size / np.maximum(np.ptp(places, axis=0), 1)).min())
    origin = size / 2 - px_per_m * (places.min(axis=0) + places.max(axis=0)) / 2
    points = [(x, y) for x, y in (origin + px_per_m * places).tolist()]

    least_m = size[0] / px_per_m / 14
    square_m = next(side for step in (1, 2, 5, 10) if (side := step * 10 ** math.floor(math.log10(least_m))) >= least_m)
    square = square_m * px_per_m
    for x in np.arange(origin[0] % square, size[0], square).tolist():
        pen.line([(x, 0), (x, plan.height)], GRID, FINER)
    for y in np.arange(origin[1] % square, size[1], square).tolist():
        pen.line([(0, y), (plan.width, y)], GRID, FINER)
    pen.rectangle((0, 0, plan.width - 1, plan.height - 1), outline=INK, width=FINER)
    pen.text((8 * FINER, plan.height - 8 * FINER), f"A square is {square_m:g} m", INK, font, "ls")

    colours = dict(zip(ADVICE, _COLOURS, strict=True))
    kinds = list(dict.fromkeys(weakness.kind for weakness in route.weaknesses))
    for row, kind in enumerate(kinds):
        width = FINER * (6 + 6 * (len(kinds) - row))  # each narrower than the last, so that overlaps show
        for weakness in (w for w in route.weaknesses if w.kind == kind):
            stretch = points[max(weakness.first - 1, 0) : weakness.last + 1]
            pen.line(stretch, colours[kind], width, "curve")
            for end in (stretch[0], stretch[-1]):
                _dot(pen, end, width / 2, colours[kind])
    for row, kind in enumerate(kinds):
        _dot(pen, (16 * FINER, (16 + 18 * row) * FINER), 6 * FINER, colours[kind])
        pen.text((28 * FINER, (16 + 18 * row) * FINER), kind, INK, font, "lm")
    pen.line(points, PATH, 2 * FINER, "curve")
    for name, key in [("start", 0), ("end", -1), *route.marks.items()]:
        _dot(pen, points[key], 4 * FINER, INK)
        pen.text(
            (points[key][0] + 7 * FINER, points[key][1] + (20 if name == "end" else -7) * FINER), name, INK, font, "ls"
        )
    return plan.reduce(FINER)


def _dot(pen: ImageDraw.ImageDraw, centre: tuple[float, float], radius: float, colour: str) -> None:
    pen.ellipse((centre[0] - radius, centre[1] - radius, centre[0] + radius, centre[1] + radius), colour)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, which has the letters of many languages. Where Debian has moved it, Pillow finds it by its name."""
    package = find_spec("matplotlib")
    assert package and package.origin
    return ImageFont.truetype(str(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"), size)
