"""`retrail bench`."""

import typer

from retrail.cli import bench_flight, bench_lane, bench_link, bench_paper, bench_route, bench_speed

app = typer.Typer(name="bench", help="Measure retrail against its targets and its peers.", no_args_is_help=True)
app.command()(bench_route.route)
app.command()(bench_route.footage)
app.command()(bench_paper.paper)
app.command()(bench_lane.lane)
app.command()(bench_flight.flight)
app.command()(bench_link.link)
app.command()(bench_speed.speed)
app.command(hidden=True)(bench_speed.commands)
