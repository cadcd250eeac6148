"""Running Python in a new process, as a user would, and what that took."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from retrail.core.errors import RetrailError

RETRAIL = ("-m", "retrail")
# A process inherits its parent's peak memory, so a small one stands in between.
_METER = """
import resource, subprocess, sys, time
started = time.monotonic()
code = subprocess.call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, time.monotonic() - started, used.ru_maxrss)
sys.exit(code)
"""
_BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Run:
    """`cpu_s` counts every thread and child process, and start-up. `peak_mb` is that of the largest process."""

    cpu_s: float
    wall_s: float
    peak_mb: float
    output: str
    code: int

    @property
    def json(self) -> Any:
        return json.loads(self.output)


def run(*arguments: object, environment: Mapping[str, object] | None = None, codes: tuple[int, ...] = (0,)) -> Run:
    words = [str(argument) for argument in arguments]
    done = subprocess.run(
        [sys.executable, "-S", "-c", _METER, sys.executable, *words],
        capture_output=True,
        text=True,
        env=os.environ | {name: str(value) for name, value in (environment or {}).items()},
    )
    if done.returncode not in codes or "Traceback" in done.stderr:
        raise RetrailError(f"`python {' '.join(words)}` failed, so it cannot be timed:\n{done.stderr[-2000:]}")
    output, _, used = done.stdout.rstrip("\n").rpartition("\n")
    cpu_s, wall_s, peak = map(float, used.split())
    return Run(cpu_s, wall_s, peak * _BYTES_PER_UNIT / 1e6, output, done.returncode)


def under_torchrun(processes: int) -> tuple[object, ...]:
    """What to put before a command's arguments, in place of RETRAIL."""
    return "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", processes, *RETRAIL
