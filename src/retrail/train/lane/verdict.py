"""What a training run found, in sentences."""

from typing import Any

_WEAK_ABOVE = 0.9  # of the constant guess's error
_SHORT_SAMPLES = 1000


def findings(about: dict[str, Any]) -> list[str]:
    error, constant, unit = about["held_out_error"], about["constant_error"], about["turn_unit"]
    lines = [
        f"Learned from {about['samples']} samples in {about['training_s']:.0f} s. On {about['held_out_samples']} more, "
        f"held out in whole stretches, the turn is off by {error:.3f} ({unit}), and a constant by {constant:.3f}."
        + " Those were then learned too."
        * (about["recipe"] != "paper")
    ]
    if (ground := about.get("ground")) and ground["measured"]:
        lines.append(
            f"By the pictures' motion, the camera looks {ground['pitch_deg']:.0f} degrees down (if it sees "
            f"{ground['fov_deg']:.0f} across), and travels {ground['pace']:.1f} times its height each second."
        )
    elif ground:
        lines.append(
            "Warning: the pictures' motion did not show the camera's geometry, so the model may recover poorly. "
            "Give --fov, --height and --pitch, or record at a higher frame rate."
        )
    if error > _WEAK_ABOVE * constant:
        lines.append(
            "Warning: that is little better than the constant guess. Record more laps, driven the same way, and some "
            "recoveries from the lane's edges."
        )
    elif about["samples"] < _SHORT_SAMPLES and not about["continued_from"]:
        lines.append("Warning: this is a short log. A few minutes of driving make a safer model.")
    return lines
