"""One page that shows what a lane model was taught, how well it learned, and what it looks at."""

from pathlib import Path
from textwrap import fill
from typing import Any

import cv2
import numpy as np
import torch
from matplotlib.figure import Figure, SubFigure

from retrail.core.files import atomic_path
from retrail.lane.model import prepared
from retrail.train.lane.examples import Examples
from retrail.train.lane.network import as_floats
from retrail.train.lane.recipes import Check, Recipe, Recovering
from retrail.train.lane.verdict import findings

_SHOWN, _APART_FRAMES = 8, 15
_DRIVER, _MODEL = "#1f77b4", "#e8590c"


def write_report(
    path: Path,
    title: str,
    about: dict[str, Any],
    recipe: Recipe,
    examples: Examples,
    checks: list[Check],
    turns: np.ndarray,
) -> None:
    """`turns` are the model's on the held-out samples."""
    figure = Figure(figsize=(13, 14), layout="constrained")
    words, charts, trace, worst, saliency, views, filters, responses = np.ravel(
        figure.subfigures(8, 1, squeeze=False, height_ratios=[1.0, 2.2, 1.7, 1.7, 1.5, 1.6, 0.9, 0.8])
    )
    words.text(0.01, 0.95, title, size=15, weight="bold", va="top", parse_math=False)
    words.text(0.01, 0.68, "\n".join(fill(line, 170) for line in findings(about)), size=9.5, va="top", parse_math=False)
    taught, unit = examples.rows["turn"][examples.held_out], f"turn, {examples.unit}"
    balance, curves, errors = charts.subplots(1, 3)
    balance.hist(examples.rows["turn"][examples.training], 41, color=_DRIVER)
    balance.set(title="Label balance", xlabel=f"right  ←  {unit}  →  left", ylabel="samples")
    balance.locator_params("x", nbins=5)
    for name, label in (("training", "training"), ("held_out", "held out"), ("recovery", "held out, off the path")):
        if getattr(checks[0], name) is not None:
            curves.plot([check.step for check in checks], [getattr(check, name) for check in checks], ".-", label=label)
    curves.set(title="Learning curves", xlabel="updates", ylabel="root mean square error", ylim=(0, None))
    curves.legend(loc="best", fontsize=8)
    bars = errors.bar(
        ["model", "constant guess"], [about["held_out_error"], about["constant_error"]], color=[_MODEL, "grey"]
    )
    errors.bar_label(bars, fmt="%.3f", label_type="center", color="white")
    errors.set(title="Error on held-out stretches", ylabel=unit)
    _draw_trace(trace, examples, taught, turns)
    _draw_worst(worst, examples, taught, turns)
    _draw_saliency(saliency, recipe, examples)
    if isinstance(recipe, Recovering):
        batch = recipe.off_path
        chosen = np.flatnonzero(batch.on_path == 0)[:_SHOWN]
        captions = [f"taught {turn:+.2f}" for turn in batch.turns[chosen, 0]]
        pictures = list(batch.pictures[chosen].permute(0, 2, 3, 1).clamp(0, 1).numpy())
        _draw_row(views, "Views made from beside the path. The floor should look flat", pictures, captions)
    weights = recipe.network.convolutions[0].get_parameter("weight").detach().permute(0, 2, 3, 1).numpy()
    _draw_row(filters, "The first layer's filters", [0.5 + 0.5 * w / np.abs(w).max() for w in weights])
    _draw_responses(responses, recipe, examples)
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=90)


def _draw_trace(part: SubFigure, examples: Examples, taught: np.ndarray, turns: np.ndarray) -> None:
    axes = part.subplots()
    axes.plot(taught, color=_DRIVER, linewidth=0.8, label="driver")
    axes.plot(turns, color=_MODEL, linewidth=1.0, label="model")
    for end in np.flatnonzero(np.diff(examples.held_out) > 1):
        axes.axvline(end + 0.5, color="lightgrey", zorder=0)
    axes.set(title="Held-out stretches, end to end", ylabel=f"turn, {examples.unit}", xlim=(0, len(turns)))
    axes.legend(loc="upper right", ncols=2)


def _draw_worst(part: SubFigure, examples: Examples, taught: np.ndarray, turns: np.ndarray) -> None:
    chosen: list[int] = []
    apart = min(_APART_FRAMES, len(turns) // (4 * _SHOWN))
    for place in np.argsort(-np.abs(turns - taught)):
        if len(chosen) < _SHOWN and all(abs(place - other) > apart for other in chosen):
            chosen.append(place)
    rows, several = examples.rows[examples.held_out[chosen]], len(examples.logs) > 1
    captions = [
        f"log {row['log'] + 1}, " * several + f"frame {row['frame']}\ndriver {row['turn']:+.2f}, model {turn:+.2f}"
        for row, turn in zip(rows, turns[chosen], strict=True)
    ]
    _draw_row(part, "The worst held-out frames", list(examples.pictures(examples.held_out[chosen])), captions)


def _draw_saliency(part: SubFigure, recipe: Recipe, examples: Examples) -> None:
    stored = examples.pictures(examples.held_out[np.linspace(0, len(examples.held_out) - 1, _SHOWN).astype(int)])
    pictures = as_floats(torch.from_numpy(np.array([prepared(one, recipe.SIZES) for one in stored]))).requires_grad_()
    (slopes,) = torch.autograd.grad(recipe.network.answer(pictures)[:, 0].sum(), pictures)
    overlays = []
    for picture, slope in zip(stored, slopes.abs().sum(1).numpy(), strict=True):
        heat = cv2.GaussianBlur(cv2.resize(slope, examples.size), (0, 0), examples.size[0] / 70)
        heat = (heat / (heat.max() + 1e-12))[..., None] ** 1.5
        overlays.append((1 - heat) * picture.mean(axis=2, keepdims=True) / 300 + heat * (1.0, 0.3, 0.0))
    _draw_row(part, "Saliency: the pixels that change the turn most", overlays)


def _draw_responses(part: SubFigure, recipe: Recipe, examples: Examples) -> None:
    picture = prepared(examples.pictures(examples.held_out[:1])[0], recipe.SIZES)
    responses: list[np.ndarray] = []
    first = recipe.network.convolutions[0]
    with first.register_forward_hook(lambda _, __, maps: responses.extend(maps[0].numpy().copy())), torch.no_grad():
        recipe.network(torch.from_numpy(picture[None]))
    _draw_row(part, "What each of them finds in one frame", responses)


def _draw_row(part: SubFigure, title: str, pictures: list[np.ndarray], captions: list[str] | None = None) -> None:
    part.suptitle(title, size=12)
    for place, axes in enumerate(part.subplots(1, max(len(pictures), _SHOWN))):
        axes.axis("off")
        if place < len(pictures):
            axes.imshow(pictures[place], cmap="gray")
            axes.set_title(captions[place] if captions else "", size=8)
