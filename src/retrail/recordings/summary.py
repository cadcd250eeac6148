"""What a recording holds and what is wrong with it, found by reading it through."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from retrail.core.geometry import distances_along
from retrail.recordings.preview import Preview
from retrail.recordings.recording import Recording

_READ_PX = 320
_BLANK_CONTRAST = 3.0  # grey levels
_GAP_S = 1.0
_STRAIGHT = 0.02


def summarise(
    recording: Recording,
    preview: Preview | None = None,
    watch: Callable[[Iterable[Any]], Iterable[Any]] = iter,
) -> dict[str, Any]:
    """A JSON-ready dict. `frames` counts readable pictures. `watch` may wrap each pass in a progress bar."""
    about: dict[str, Any] = {"kind": "recording", "format": recording.kind, "frames": 0}
    if recording.count != 0:
        height, width = next(iter(recording)).image.shape[:2]
        about |= {"width": width, "height": height, **_about_frames(recording, preview, watch)}
    if recording.turn_unit is not None:
        about |= _about_commands(recording, watch)
    return {**about, "camera": recording.camera.to_dict(), **recording.details, "problems": recording.problems}


def _about_frames(recording: Recording, preview: Preview | None, watch: Callable[..., Any]) -> dict[str, Any]:
    times_s, places, previous = [], [], None
    for frame in watch(recording.frames(_READ_PX)):
        times_s.append(frame.time_s)
        if frame.odometry is not None:
            places.append(frame.odometry)
        if frame.image[::4, ::4, 1].std() < _BLANK_CONTRAST:
            recording.note("Frames that are blank, as with a covered lens or no light", f"frame {frame.index}")
        elif previous is not None and np.array_equal(previous, frame.image):
            recording.note("Frames that repeat the one before exactly", f"frame {frame.index}")
        previous = frame.image
        if preview is not None:
            preview.offer(frame.image, f"frame {frame.index}, {frame.time_s - times_s[0]:.1f} s")
    steps_s = np.diff(times_s)
    period_s = float(np.median(steps_s)) if len(steps_s) else 0.0
    for step in np.flatnonzero(steps_s > max(_GAP_S, 5 * period_s)):
        recording.note("Gaps in time", f"{steps_s[step]:.1f} s long at {times_s[step] - times_s[0]:.1f} s")
    return {
        "frames": len(times_s),
        "timed": recording.timed,
        "duration_s": round(times_s[-1] - times_s[0], 3),
        "fps": round(1 / period_s, 2) if period_s > 0 else None,
        "odometry_m": round(float(distances_along(np.array(places))[-1]), 3) if places else None,
    }


def _about_commands(recording: Recording, watch: Callable[..., Any]) -> dict[str, Any]:
    rows = [(sample.turn, sample.stretch, sample.takeover) for sample in watch(recording.samples(_READ_PX))]
    if not rows:
        return {"samples": 0}
    turns, stretches, takeovers = np.array(rows).T
    return {
        "samples": len(rows),
        "turn_unit": str(recording.turn_unit),
        "turn_mean": float(turns.mean()),
        "turn_min": float(turns.min()),
        "turn_max": float(turns.max()),
        "left_share": float(np.mean(turns > _STRAIGHT)),
        "right_share": float(np.mean(turns < -_STRAIGHT)),
        "stretches": len(set(stretches)),
        "takeover_samples": int(takeovers.sum()),
    }
