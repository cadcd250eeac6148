"""Donkey Car tubs, in both layouts. Their steering is a stick position with right positive."""

import json
import re
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from retrail.core.errors import BadInput
from retrail.recordings.driving_log import BAD_RECORDS, DrivingLog, Record, checked_command, read_text
from retrail.recordings.picture_files import files_in
from retrail.recordings.recording import MAX_FRAMES, ReadOptions, TurnUnit, require_few_enough

_V1_RECORD = re.compile(r"record_([0-9]+)\.json")
_NONSENSE = (ValueError, TypeError, AttributeError, OverflowError, RecursionError)
Entry = tuple[int, str, str]  # index, the name by which a person finds it, and its JSON


class Tub(DrivingLog):
    @classmethod
    def recognises(cls, path: Path) -> bool:
        if path.name in ("manifest.json", "meta.json") or path.suffix == ".catalog":
            path = path.parent
        return path.is_dir() and any(any(path.glob(pattern)) for pattern in ("catalog_*.catalog", "record_*.json"))

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        folder = path if path.is_dir() else path.parent
        if files_in(folder, {".catalog"}):
            self.kind, pictures, entries = "Donkey Car tub v2", folder / "images", self._v2_entries(folder)
        else:
            self.kind, pictures, entries = "Donkey Car tub v1", folder, self._v1_entries(folder)
        records = []
        for count, (index, name, text) in enumerate(entries, 1):
            require_few_enough(folder, count)
            try:
                if "__empty__" not in (fields := json.loads(text)):
                    records.append(self._record(index, name, fields, pictures))
            except KeyError as error:
                self.note(BAD_RECORDS, f"{name}: no {error}")
            except _NONSENSE as error:
                self.note(BAD_RECORDS, f"{name}: {'broken JSON' if isinstance(error, json.JSONDecodeError) else error}")
        self._keep(records, TurnUnit.STICK)
        self.details["sign"] = "right is positive in a tub, and was turned round"

    def _v2_entries(self, folder: Path) -> Iterator[Entry]:
        manifest = folder / "manifest.json"
        try:
            about = json.loads([line for line in read_text(manifest).splitlines() if line.strip()][4])
            catalogs = dict.fromkeys(folder / Path(name).name for name in about["paths"])
            deleted = set(map(int, about["deleted_indexes"]))
            per_catalog = min(abs(int(about.get("max_len", 1000))), MAX_FRAMES)
        except (OSError, LookupError, *_NONSENSE) as error:
            raise BadInput(
                f"{manifest} is missing or damaged: its fifth line must list the catalogs and the deleted records. "
                "Copy the tub again."
            ) from error
        self.details["deleted_records"] = len(deleted)
        index = given = -1
        for catalog in catalogs:
            if not catalog.is_file():
                self.note("Catalogs that the manifest names, but that are missing", catalog.name)
                index += per_catalog
                continue
            for number, line in enumerate(read_text(catalog).splitlines(), 1):
                if line.strip():
                    stated = re.search(r'"_index": *([0-9]{1,12})[,}]', line)
                    index = int(stated[1]) if stated else index + 1
                    given = max(index, given + 1)  # after a crash, a tub may number some records again
                    if index not in deleted:
                        yield given, f"{catalog.name} line {number}", line

    def _v1_entries(self, folder: Path) -> Iterator[Entry]:
        exclude = folder / "exclude.json"
        try:
            deleted = set(map(int, json.loads(read_text(exclude)))) if exclude.exists() else set()
        except _NONSENSE as error:
            raise BadInput(f"{exclude} is not a list of record numbers. Mend or remove it.") from error
        self.details["deleted_records"] = len(deleted)
        found = [(int(name[1]), file) for file in files_in(folder, {".json"}) if (name := _V1_RECORD.match(file.name))]
        for index, (number, file) in enumerate(found):
            if number not in deleted:
                yield index, file.name, read_text(file)

    def _record(self, index: int, name: str, fields: dict[str, Any], pictures: Path) -> Record:
        command = None
        if fields.get("user/mode", "user") == "user":
            command = checked_command(float(fields["user/throttle"]), -float(fields["user/angle"]), TurnUnit.STICK)
        else:
            self.note("Records that Donkey Car's autopilot steered, and so are not samples", name)
        picture = pictures / re.split(r"[/\\]", fields["cam/image_array"])[-1]
        # In a v1 tub, numbers that run on keep their distance from the index; a deleted file changes it.
        numbered = _V1_RECORD.match(name)
        run = int(numbered[1]) - index if numbered else fields.get("_session_id")
        return Record(index, picture, command, _time_s(fields), run)


def _time_s(fields: dict[str, Any]) -> float | None:
    try:
        if (milliseconds := fields.get("_timestamp_ms", fields.get("milliseconds"))) is not None:
            return int(milliseconds) / 1000
        return datetime.fromisoformat(fields["timestamp"]).replace(tzinfo=timezone.utc).timestamp()
    except (KeyError, TypeError, ValueError):
        return None
