"""The numbers in a table's cells, as spreadsheets in any country write them."""

import re
from collections.abc import Iterable

_ACCOUNTING_MINUS = re.compile(r"\([0-9.]+\)|[0-9.]+-")
_DECIMAL = re.compile(r"-?[0-9]+([.,])[0-9]+")
_THOUSAND_OR_DECIMAL = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")
_SPACERS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"


def number(cell: str) -> float:
    """A number with a decimal point or comma, and any minus that spreadsheets write. Otherwise raises ValueError."""
    plain = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        return -float(plain.strip("()-")) if _ACCOUNTING_MINUS.fullmatch(plain) else float(plain)
    except ValueError:
        raise ValueError(f"{cell[:40]!r} is not a number") from None


def is_number(cell: str) -> bool:
    try:
        number(cell)
    except ValueError:
        return False
    return True


class Thousands:
    """Whether 1,250 is over a thousand shows in a table's other `cells`: it is, if they write 0.5 and never 0,5."""

    def __init__(self, cells: Iterable[str]) -> None:
        decimals = {found[1] for cell in cells if (found := _DECIMAL.fullmatch(cell)) and not self.could_be(cell)}
        self.known = len(decimals) == 1
        marks = _SPACERS + "".join({".", ","} - decimals if self.known else ())
        self._grouped = re.compile(rf"-?[1-9][0-9]{{0,2}}([{marks}])[0-9]{{3}}(\1[0-9]{{3}})*([.,][0-9]+)?")

    @staticmethod
    def could_be(cell: str) -> bool:
        return bool(_THOUSAND_OR_DECIMAL.fullmatch(cell))

    def removed(self, cell: str) -> str:
        return cell.replace(found[1], "") if (found := self._grouped.fullmatch(cell)) else cell
