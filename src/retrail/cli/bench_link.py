"""`retrail bench link`."""

import sys
from functools import partial
from typing import Annotated, Any

import typer

from retrail.cli import options
from retrail.core.errors import BadInput


def link(
    only: Annotated[
        list[str] | None, typer.Option(metavar="LINK", help="ros1, ros2, mavlink or python. May be repeated.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0, max=120, help="For each measure of delay; 0 skips them.")] = 30,
    faults: Annotated[int, typer.Option(min=0, help="How many faults to inject in all.")] = 200,
    minutes: Annotated[float, typer.Option(min=0, help="Also watch each link's memory for this long.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Frame-to-command delay, stopping after faults, and memory. All traffic stays on this computer."""
    from retrail.bench import link as bench

    schemes, figures = _available(only), dict[str, Any]()
    with options.progress_bars() as bars:
        if seconds:
            frames, make_pilot = bench.route_footage(seconds)
            figures["delay"] = {
                scheme: {
                    "no pilot": bench.measure_delay(scheme, seconds, frames),
                    "route pilot": bench.measure_delay(scheme, seconds, frames, make_pilot()),
                }
                for scheme in bars.track(schemes, description="Delay")
            }
        if faults:
            advance = partial(bars.advance, bars.add_task("Faults", total=faults))
            figures["faults"] = bench.measure_faults(schemes, faults, advance)
        if minutes:
            advance = partial(bars.advance, bars.add_task("Memory", total=60 * minutes * len(schemes)))
            figures["memory"] = {scheme: bench.measure_memory(scheme, minutes, advance) for scheme in schemes}
    if as_json:
        options.print_json(figures)
    else:
        _show(figures)


def _available(only: list[str] | None) -> list[str]:
    from retrail.bench.link_network import missing_for
    from retrail.bench.link_rig import LINKS

    if sys.platform != "linux":
        raise BadInput("This benchmark pins processes to a core and reads /proc. Run it on Linux.")
    for scheme in only or LINKS:
        if scheme not in LINKS:
            raise BadInput(f"{scheme!r} is not a link to measure. Give {', '.join(LINKS)}.")
        if missing := missing_for(scheme):
            if only:
                raise BadInput(f"Measuring {scheme} needs {missing}.")
            options.tell(f"Leaving out {scheme}, which needs {missing}.")
    return [scheme for scheme in only or LINKS if not missing_for(scheme)]


def _show(figures: dict[str, Any]) -> None:
    for scheme, rows in figures.get("delay", {}).items():
        for pilot, row in rows.items():
            options.show(
                f"{scheme:8} {pilot:12} {row['answered']:6.1%} of {row['frames']} frames answered; "
                f"median {row['median_ms']:.1f} ms, 99th percentile {row['p99_ms']:.1f} ms"
            )
    if faults := figures.get("faults"):
        options.show(f"Zero within 0.5 s after {faults['stopped_in_time']} of {faults['injected']} faults:")
        for kind, row in faults["kinds"].items():
            options.show(f"  {kind:18} {row['injected']:3} times, slowest {row['slowest_s']:.3f} s")
    for scheme, row in figures.get("memory", {}).items():
        options.show(f"{scheme:8} {row['early_mb']:.1f} MB early in the run, and {row['late_mb']:.1f} MB at its end")
