"""Reading a CSV file as people save it, and finding the pictures that it names."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from retrail.core.errors import BadInput
from retrail.recordings.cell_numbers import Thousands, number
from retrail.recordings.picture_files import PICTURE_SUFFIXES, files_in

HEAD_ROWS = 40
MAX_COLUMNS = 16_384  # as in a spreadsheet
_DECIMAL_COMMA_AMONG_SPACED = re.compile(r"(?<=, )(-?[0-9]+),([0-9]+(?:E-?[0-9]+)?)(?=, |\s*$)", re.MULTILINE)


class Row(NamedTuple):
    line: int
    cells: list[str]


def rows_of(text: str, path: Path) -> list[Row]:
    """The rows that hold anything, split at whichever separator most of the first lines use."""
    if "\0" in text[:1000]:
        raise BadInput(f"{path} is not UTF-8 text. Save it again as CSV UTF-8.")
    lines = list(islice(filter(str.strip, io.StringIO(text)), HEAD_ROWS))
    separator = next((mark for mark in "\t;|" if 2 * sum(mark in line for line in lines) > len(lines)), ",")
    if separator == "," and not any(re.search(r"\.(jpe?g|png),\S", line, re.IGNORECASE) for line in lines):
        spaced = [line.count(", ") for line in lines]
        if spaced and Counter(spaced).most_common(1)[0][0] >= 2:  # only the commas that a space follows separate
            text = _DECIMAL_COMMA_AMONG_SPACED.sub(r"\1.\2", text)
    if any(line.count(separator) >= MAX_COLUMNS for line in io.StringIO(text)):
        raise BadInput(f"{path} has a row of over {MAX_COLUMNS:,} cells, the limit. Check that its lines end.")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows: list[Row] = []
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells) and (len(rows) < HEAD_ROWS or not cells[0].startswith("#")):
                rows.append(Row(reader.line_num, cells))
    except csv.Error as error:
        raise BadInput(f"{path} is not CSV after line {rows[-1].line if rows else 0}: {error}. Mend it.") from error
    return rows


def remove_thousands_marks(rows: list[Row], places: Iterable[int], path: Path) -> None:
    """Rewrite 1,250 or 1 250 as 1250 in the columns at `places`."""
    thousands = Thousands(cell for row in rows[:: 1 + len(rows) // 1000] for cell in row.cells)
    for place in places:
        column = [row for row in rows if place < len(row.cells)]
        doubtful = not thousands.known and next((row for row in column if thousands.could_be(row.cells[place])), None)
        if doubtful and any(re.fullmatch(r"-?[1-9][0-9]{2}", row.cells[place]) for row in column):
            raise BadInput(
                f"{path}, line {doubtful.line}: {doubtful.cells[place]} may have a thousands mark or a decimal mark. "
                "Save it with no marks between thousands."
            )
        for row in column:
            row.cells[place] = thousands.removed(row.cells[place])


def names_picture(cell: str) -> bool:
    return PurePosixPath(cell).suffix.lower() in PICTURE_SUFFIXES


class PictureFinder:
    """Logs keep the paths of the computer that recorded them, so pictures are sought near the table first."""

    def __init__(self, table: Path) -> None:
        self._folder = table.parent
        self._listing = cache(_listing)
        inner = {entry.name.casefold(): entry for entry in self._folder.iterdir() if entry.is_dir()}
        usual = (table.stem.casefold(), "img", "images", "imgs", "frames", "pictures", "data")
        self._inner = inner
        self._usual = [*(inner[name] for name in usual if name in inner), self._folder]
        self._usual += list(inner.values()) if len(inner) == 1 else []

    def find(self, cell: str) -> Path:
        """The file that `cell` names by its path, name or number; a path that does not exist if there is none."""
        stated = PurePosixPath(cell.replace("\\", "/"))
        name = str(int(number(cell))) if re.fullmatch(r"[0-9]{1,15}([.,]0+)?", cell) else stated.name.casefold()
        given, named = self._folder / stated.parent, self._inner.get(stated.parent.name.casefold())
        nearby = [named, *self._usual] if named else self._usual
        for folder in [*nearby, given] if stated.is_absolute() or len(stated.parts) < 2 else [given, *nearby]:
            if found := self._listing(folder).get(name):
                return found
        return self._usual[0] / stated.name


def _listing(folder: Path) -> dict[str, Path]:
    """A folder's pictures by name, by stem, and by the number that ends the stem where only one picture has it."""
    try:
        files = files_in(folder)
    except (OSError, ValueError):
        return {}
    numbered = [(str(int(end[0])), file) for file in files if (end := re.search(r"[0-9]+$", file.stem))]
    counts = Counter(key for key, _ in numbered)
    by_number = {key: file for key, file in numbered if counts[key] == 1}
    return by_number | {name.casefold(): file for file in files for name in (file.stem, file.name)}
