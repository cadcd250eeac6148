"""The rows of `retrail bench route`."""

from retrail.bench.route.driving import DrivingRow
from retrail.bench.route.paper import PaperRow
from retrail.bench.route.setup import Scenario

GENERATED, BOTH_WAYS = ("generated",), (False, True)

ROWS: dict[str, PaperRow | DrivingRow] = {
    "paper-follow": PaperRow("generated", home=False),
    "paper-home": PaperRow("generated", home=True),
    "paper-house-follow": PaperRow("house", home=False),
    "paper-house-home": PaperRow("house", home=True),
    "10m-follow": DrivingRow(Scenario(10, worlds=GENERATED, harsh=False)),
    "10m-home": DrivingRow(Scenario(10, (True,), GENERATED, harsh=False)),
    "100m-follow": DrivingRow(Scenario(100)),
    "100m-home": DrivingRow(Scenario(100, (True,))),
    "1km-follow": DrivingRow(Scenario(1000), trials=20),
    "phone": DrivingRow(
        Scenario(
            30, worlds=("generated",) * 4 + ("house", "outside") * 2 + ("willow", "stata"), phone_height_errors=(1,)
        )
    ),
    "phone-wrong-height": DrivingRow(Scenario(30, phone_height_errors=(1.5, 0.5))),
    "anywhere": DrivingRow(Scenario(30, event="anywhere")),
    "dusk-loop": DrivingRow(Scenario(150, worlds=GENERATED, event="dusk")),
    "box": DrivingRow(Scenario(8, event="box")),
    "drop": DrivingRow(Scenario(8, event="drop")),
    "drop-home": DrivingRow(Scenario(8, (True,), event="drop")),
    "car": DrivingRow(Scenario(12, BOTH_WAYS, car=True)),
    "wrong-building": DrivingRow(Scenario(10, BOTH_WAYS, GENERATED, event="wrong_building")),
    "carried": DrivingRow(Scenario(8, BOTH_WAYS, event="carried")),
    "covered": DrivingRow(Scenario(8, BOTH_WAYS, event="covered")),
    "outside-follow": DrivingRow(Scenario(15, worlds=("outside",))),
    "outside-home": DrivingRow(Scenario(15, (True,), ("outside",))),
}
