"""The learned methods by name, and how each differs from RPF."""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Diet:
    """Methods with the same diet learn from the very same episodes. With no `buildings`, each route has its own."""

    buildings: int | None = None
    budget_share: float = 1.0


@dataclass(frozen=True)
class Budget:
    """What each method gets. A route gives four episodes, and an update takes `batch` of them."""

    routes: int = 1100
    updates: int = 1400
    batch: int = 32

    def times(self, share: float) -> "Budget":
        return Budget(math.ceil(self.routes * share), math.ceil(self.updates * share**0.5), self.batch)


@dataclass(frozen=True)
class Design:
    """`memory` is what the demonstration becomes.

    "views" is the paper's equation 1 and "synthesised" its equation 4; "actions" leaves the pictures out.
    `odometry` is our one addition, for homing: π is also told where the attended pose seems to be from here.
    """

    policy: Literal["rpf", "gru", "neighbour"] = "rpf"
    memory: Literal["views", "synthesised", "actions"] = "views"
    recurrent: bool = True
    increment: str = "1 + tanh(b)"
    odometry: bool = False
    diet: Diet = Diet()


DESIGNS = {
    "rpf": Design(),
    "rpf-no-memory": Design(memory="actions"),
    "rpf-synthesis": Design(memory="synthesised"),
    "rpf-synthesis-odometry": Design(memory="synthesised", odometry=True),
    "rpf-no-memory-odometry": Design(memory="actions", odometry=True),
    "nearest-neighbour": Design("neighbour"),
    "gru": Design("gru"),
    "rpf-no-recurrence": Design(recurrent=False),
    "rpf-constant-increment": Design(increment="1"),
    "rpf-wide-increment": Design(increment="1 + 5 tanh(b)"),
    "rpf-unbounded-increment": Design(increment="exp(b)"),
    "rpf-few-buildings": Design(diet=Diet(4, 0.12)),
    "rpf-many-buildings": Design(diet=Diet(None, 0.12)),
}
PIXEL_BUDGET = Budget(routes=24, updates=100, batch=1)  # a few minutes; the paper's is 120,000 updates
