"""Gymnasium environments. Importing this registers `retrail/Route-v0`, `retrail/Lane-v0` and `retrail/Gates-v0`."""

import gymnasium

for _name in ("Route", "Lane", "Gates"):
    gymnasium.register(f"retrail/{_name}-v0", f"{__name__}.{_name.lower()}:{_name}Env")
