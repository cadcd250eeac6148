"""This process's place among those that `torchrun` started. Run in any other way, it is the only one."""

import os


def _given(name: str, alone: int) -> int:
    return int(os.environ[name]) if "TORCHELASTIC_RUN_ID" in os.environ else alone


def rank() -> int:
    return _given("RANK", 0)


def rank_count() -> int:
    return _given("WORLD_SIZE", 1)


def rank_on_machine() -> int:
    return _given("LOCAL_RANK", 0)


def own_cores() -> int:
    """Its share of the machine's cores."""
    return max((os.cpu_count() or 1) // _given("LOCAL_WORLD_SIZE", 1), 1)
