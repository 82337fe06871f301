"""The one reader of tables, as programs and spreadsheets save them. Rows are streamed, never held as text."""

import csv
import gzip
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from .limits import MAX_LINE_CHARACTERS, MAX_TABLE_BYTES, MAX_TABLE_CELLS, check_limit
from .text import MAX_MAGNITUDE, reading

SEPARATORS = ";\t,|"  # in order of precedence: where there are semicolons, commas are decimal
MAX_LINES_ABOVE_DATA = 200
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?|nan", re.IGNORECASE)
_DECIMAL = re.compile(r"(?:\b0|[0-9]{4}|(?![.,][0-9]{3}$))([.,])[0-9]+(?:[eE][-+]?[0-9]+)?$")
_NO_VALUE = {"", "na", "n/a", "null", "none", "-"}
_REMEDY = "Correct that line, or export the table again"


@dataclass(frozen=True)
class Table:
    path: Path
    columns: tuple[str, ...]  # as `column_name` spells them; empty if there is no header
    width: int
    separator: str  # a space stands for any run of blanks
    first_line: int  # of the data, from 1
    decimal_mark: str = ""  # "." or ","; empty if the first row does not show

    def find(self, *names: str) -> str | None:
        """The first of `names` that is a column."""
        return next((name for name in names if name in self.columns), None)

    def numbers(self, columns: Sequence[str | int], max_rows: int | None = None) -> Floats:
        """[rows, len(columns)], chosen by name or position; NaN where a cell is empty or not finite."""
        places = [self._place(column) for column in columns]
        if max_rows is None:
            check_limit(self.path, _count_lines(self.path) * len(places), MAX_TABLE_CELLS, "values")
        try:
            values = self._parse(islice(self._lines(), max_rows), places)
        except ValueError:  # the slow way copes with more, and can say which cell is wrong
            rows = ([self._number(n, cells[place]) for place in places] for n, cells in self._rows())
            values = np.fromiter(islice(rows, max_rows), (float, (len(places),)))
        values[~(abs(values) < MAX_MAGNITUDE)] = np.nan
        return values

    def texts(self, column: str) -> Iterator[str]:
        place = self._place(column)
        for _, line in self._data():
            plain = self.separator != " " and '"' not in line  # then the rest of the line need not be split
            cells = line.split(self.separator, place + 1) if plain else _split(line, self.separator)
            if (cell := cells[place].strip() if place < len(cells) else "") and cell.lower() == column:
                continue  # a repeated header
            yield cell

    def _place(self, column: str | int) -> int:
        if isinstance(column, int):
            return column
        if (count := self.columns.count(column)) != 1:
            cause = f"has {count or 'no'} column{'s' * bool(count)} named `{column}`"
            raise InputError(self.path, cause, "Correct the header, and save the table as CSV in UTF-8")
        return self.columns.index(column)

    def _data(self) -> Iterator[tuple[int, str]]:
        for number, line in islice(_numbered_lines(self.path), self.first_line - 1, None):
            if line.strip(' \t\n;,|"') and not line.lstrip().startswith("#"):
                yield number, line

    def _lines(self) -> Iterator[str]:
        """Rows that NumPy's parser can take as they are. Raises ValueError at any other."""
        blanks = self.separator == " "
        for _, line in self._data():
            if (len(line.split()) if blanks else line.count(self.separator) + 1) != self.width or '"' in line:
                raise ValueError
            if self.decimal_mark == "," and "." in line:
                raise ValueError
            yield line.replace(",", ".") if self.decimal_mark == "," != self.separator else line

    def _parse(self, lines: Iterator[str], places: list[int]) -> Floats:
        with warnings.catch_warnings(action="ignore"):  # a table may have no rows
            separator = self.separator.strip(" ") or None
            return np.loadtxt(lines, delimiter=separator, usecols=places, comments=None, ndmin=2)

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        for number, line in self._data():
            cells = _split(line, self.separator)
            if len(cells) < self.width or any(cells[self.width :]):
                cause = f"line {number} has {len(cells)} values, not {self.width}"
                cut = ", so the file may be cut short" * (len(cells) < self.width)
                raise InputError(self.path, cause + cut, _REMEDY)
            if tuple(map(column_name, cells[:1])) != self.columns[:1] or not cells[0]:  # a repeated header
                yield number, cells

    def _number(self, line: int, cell: str) -> float:
        try:
            return float(_plain(cell, self.decimal_mark))
        except ValueError:
            if cell.lower() in _NO_VALUE or cell.startswith("#"):  # a spreadsheet's #N/A or #DIV/0!
                return np.nan
        raise InputError(self.path, f"line {line} holds {cell[:40]!r} where a plain number belongs", _REMEDY)


def open_table(path: Path, min_width: int = 3) -> Table:
    """Find the separator, the header and the first row, below any title or comments."""
    above: list[str] = []
    for number, line in islice(_numbered_lines(path), MAX_LINES_ABOVE_DATA):
        separator = _separator(line, min_width)
        cells = _split(line, separator)
        numbers = sum(bool(_NUMBER.fullmatch(_plain(cell, ""))) for cell in cells)
        is_row = 2 * numbers > sum(map(bool, cells)) and len(cells) >= min_width
        if is_row and not line.lstrip().startswith("#"):
            header = _header(above, separator, len(cells))
            return Table(path, header, len(header or cells), separator, number, _decimal_mark(cells))
        above.append(line.lstrip("#% "))
    separator = _separator(max(above, key=len, default=""), min_width)
    header = _header(above, separator, 0)
    last = max((n for n, line in enumerate(above, 1) if _header([line], separator, 0) == header), default=0)
    return Table(path, header, len(header), separator, last + 1)


def column_name(cell: str) -> str:
    """`Left Eye X` is `left_eye_x`, and `timestamp [ns]` is `timestamp_ns`."""
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


def _decimal_mark(cells: list[str]) -> str:
    """The mark that cannot be grouping thousands, as it is in 1.904 or 1,904."""
    marks = "".join(match[1] for cell in cells if (match := _DECIMAL.search(cell)))
    return max(".,", key=marks.count) if marks else ""


def _plain(cell: str, decimal_mark: str) -> str:
    """A number as Python spells it: no grouping of thousands, and a decimal point."""
    cell, other = cell.replace("\N{MINUS SIGN}", "-"), {".": ",", ",": "."}.get(decimal_mark, "")
    if re.match(rf"[-+]?[1-9][0-9]{{0,2}}([{other}\s'][0-9]{{3}})+(?![0-9])", cell):
        cell = re.sub(rf"[{other}\s']", "", cell)
    return cell.replace(",", ".")


def _header(lines: list[str], separator: str, width: int) -> tuple[str, ...]:
    """The line with the most distinct names. With blanks between cells, prose is told apart by its width."""
    options = [tuple(map(column_name, _split(line, separator))) for line in reversed(lines)]
    options = [names for names in options if len(names) == width or not width or separator != " "]
    names = max(options, key=lambda names: len(set(names) - {""}), default=())
    while len(names) > width and not names[-1]:
        names = names[:-1]
    return names if 2 * len(set(names)) > width else ()


def _separator(line: str, min_width: int) -> str:
    bare = re.sub(r'"[^"]*"', "", line)
    if len(words := bare.split()) > 3 and all(map(_NUMBER.fullmatch, words)) and ", " not in bare:
        return "\t" if "\t" in bare and " " not in bare else " "
    return next((mark for mark in SEPARATORS if bare.count(mark) >= min_width - 1), " ")


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    if '"' not in line or len(line) > csv.field_size_limit():
        return [cell.strip() for cell in line.split(separator)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _open(path: Path) -> IO[str]:
    check_limit(path, path.stat().st_size, MAX_TABLE_BYTES, "bytes")
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig", errors="replace")


def _count_lines(path: Path) -> int:
    lines = size = 0
    with reading(path, "a table"), _open(path) as file:
        while block := file.read(1 << 20):
            lines, size = lines + block.count("\n"), size + len(block)
            check_limit(path, size, MAX_TABLE_BYTES, "or more bytes unpacked")
    return lines


def _numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    with reading(path, "a table"), _open(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
            if len(line) == MAX_LINE_CHARACTERS or "\0" in line:
                raise InputError(path, "is not a table of UTF-8 text", "Save it as CSV in UTF-8")
            yield number, line
