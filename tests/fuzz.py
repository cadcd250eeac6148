"""Damages sample inputs at random. Any outcome but a result or BadInput is a fault, and so is a slow or huge one.

python tests/fuzz.py [KIND...] [--seconds 60] [--seed 0]    # a fault's files are kept under runs/fuzz/
"""

import argparse
import faulthandler
import io
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from zipfile import ZipFile

import onnx
from sample_inputs import KINDS

from retrail import BadInput

SLOW_S, HUGE_MB, ADDRESS_SPACE_GB = 10, 1000, 8
TOKEN = re.compile(rb'"[^"\n]*"|-?[0-9][0-9.]*(?:e-?[0-9]+)?|\w+|\[[^\[\]]*\]|[^\s\w]')
ODD_TOKENS = [
    *b"0 -1 1 2 0.001 -0.0 17 999 65536 1e9 4294967296 1e308 -1e308 1e-320 NaN nan inf Infinity .inf .nan".split(),
    *b'1e999 null true [] {} [[]] [1] {"a":1}'.split(),
    *b'"" "x" "../x" "\\ud800" "\\u0000" " , ; # : 1,5 *a 2001-13-45 25:61:61'.split(),
    *(b"", b"\n", b"\r", b"\0", b"\xff", "²".encode(), "٣".encode(), b"9" * 400, b"9" * 5000, b"[" * 5000),
]
ODD_WORDS = [
    *(number.to_bytes(4, "little") for number in (0, 1, 2, 3, 15, 17, 2**15, 2**16, 2**31 - 1, 2**32 - 1)),
    *(bytes.fromhex(double) for double in ("000000000000f87f", "000000000000f07f", "ffffffffffffef7f", "ff" * 8)),
]


def with_odd_token(data, rng):
    if not (tokens := list(TOKEN.finditer(data))):
        return data
    chosen = rng.choice([token for token in tokens if token[0][-1:].isdigit()] * 2 + tokens)
    new = rng.choice([*ODD_TOKENS, *[rng.choice(tokens)[0]] * 8])
    if chosen[0][-1:].isdigit() and rng.random() < 0.5:  # a wrong number gets further than a wrong word
        new = b"%.6g" % (rng.choice([1, 1, -1]) * 10 ** rng.gauss(0, rng.choice([1, 3, 10])))
    if rng.random() < 0.1:
        return data.replace(chosen[0], new[:400], 50)
    return data[: chosen.start()] + new + data[chosen.end() :]


def with_moved_line(data, rng):
    lines = data.split(b"\n")
    line = lines.pop(rng.randrange(len(lines)))
    place = rng.randint(0, len(lines))
    lines[place:place] = [line] * rng.choice([0, 1, 2, 50])
    return b"\n".join(lines)


def with_odd_bytes(data, rng):
    start = rng.randint(0, rng.choice([len(data), min(len(data), 80)]))  # headers come first
    if (choice := rng.random()) < 0.05:
        return data[:start]
    if choice < 0.1:
        return data[:start] + data[max(start + rng.randint(-40, 40), 0) :]
    new = rng.choice(ODD_WORDS) if choice < 0.6 else rng.randbytes(1)
    start -= start % 4 * (rng.random() < 0.3)
    return data[:start] + new + data[start + len(new) :]


def damaged(data, rng):
    """Wrappers that have checksums or lengths are mostly opened first, so that the damage reaches our own code."""
    if data.startswith(b"PK") and rng.random() < 0.9:
        with ZipFile(io.BytesIO(data)) as old, ZipFile(packed := io.BytesIO(), "w") as new:
            victim = rng.choice(old.namelist() + ["route.json"] * 10)
            for name in old.namelist():
                new.writestr(name, damaged(old.read(name), rng) if name == victim else old.read(name))
        return packed.getvalue()
    if b"retrail" in data[-2000:] and b"pytorch" in data[:20]:
        model = onnx.load_from_string(data)
        model.metadata_props[0].value = damaged(model.metadata_props[0].value.encode(), rng).decode(errors="replace")
        return model.SerializeToString()
    ways = [with_odd_bytes] * 4 + [with_odd_token] * (b"\0" in data)
    if b"\0" not in data:
        ways = [with_odd_token] * 6 + [with_moved_line, with_odd_bytes]
    for _ in range(rng.choice([1, 1, 1, 2, 2, 3, 6])):
        data = rng.choice(ways)(data, rng)
    return data


class Fuzzer:
    def __init__(self, kind, folder):
        self.kind, self._samples = kind, []
        for number, make in enumerate(KINDS[kind].samples):
            (place := folder / str(number)).mkdir()
            source = make(place)
            KINDS[kind].use(source)  # an undamaged sample is read
            files = sorted(file for file in place.rglob("*") if file.is_file() and file.name != "saved.toml")
            self._samples.append((place, source, [f for f in files if f.suffix != ".jpg" or kind == "pictures"]))

    @contextmanager
    def case(self, seed):
        """Yields a sample's folder, with one file damaged, and a function that says whether the product accepts it."""
        rng = random.Random(f"{self.kind} {seed}")
        place, source, files = rng.choice(self._samples)
        whole = (file := rng.choice([f for f in files if f.name != "metadata.yaml"])).read_bytes()
        file.write_bytes(damaged(whole, rng))

        def accepted():
            with suppress(BadInput), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                KINDS[self.kind].use(source)
                return True
            return False

        try:
            yield place, accepted
        finally:
            file.write_bytes(whole)


class TooSlow(BaseException):
    """Not an Exception, which a reader might take for damage."""


def _give_up(*_):
    raise TooSlow


def _peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def fuzz(kind, seconds, first_seed, keep):
    """Returns the number of different faults."""
    faults, read, until_s = set(), 0, time.process_time() + seconds
    with tempfile.TemporaryDirectory() as scratch:
        fuzzer = Fuzzer(kind, Path(scratch))
        for cases in count(1):
            with fuzzer.case(seed := first_seed + cases) as (place, accepted):
                try:
                    peak_mb = _peak_mb()
                    signal.setitimer(signal.ITIMER_PROF, SLOW_S)
                    read += accepted()
                    assert _peak_mb() < peak_mb + HUGE_MB, "it took too much memory"
                except (Exception, TooSlow) as error:
                    frames = traceback.extract_tb(error.__traceback__)
                    last = next((frame for frame in frames[::-1] if "/retrail/" in frame.filename), frames[-1])
                    if (fault := f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}") not in faults:
                        faults.add(fault)
                        shutil.copytree(place, kept := keep / f"{kind}-{seed}", dirs_exist_ok=True)
                        print(f"  {fault}: {str(error)[:150]!r}, kept in {kept}", flush=True)
                finally:
                    signal.setitimer(signal.ITIMER_PROF, 0)
            if time.process_time() >= until_s:
                break
    spent_s = time.process_time() - until_s + seconds
    print(f"{kind:12} {spent_s:4.0f} s {cases:7} cases {read:7} read {len(faults):3} faults", flush=True)
    return len(faults)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kinds", nargs="*", metavar="KIND", default=list(KINDS), help=", ".join(KINDS))
    parser.add_argument("--seconds", type=float, default=60, help="of processor time for each kind")
    parser.add_argument("--seed", type=int, default=0)
    asked = parser.parse_args()
    faulthandler.enable()
    signal.signal(signal.SIGPROF, _give_up)
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE_GB * 2**30,) * 2)
    sys.exit(sum(fuzz(kind, asked.seconds, asked.seed * 10**7, Path("runs/fuzz")) for kind in asked.kinds) > 0)
