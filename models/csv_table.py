"""The one reader of numeric CSV, as people and spreadsheets save it."""

import csv
import io
import itertools
import math
import re
import sys
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple, NoReturn

import numpy as np

from motiond.models.arrays import Floats
from motiond.models.errors import ErrorCode, MotionError

MAX_BYTES = 128_000_000
MAX_ROWS = 1_000_000

_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]|#+$)")  # a spreadsheet's error values start with # too
_SPEED_UNIT = r"mm[/_ ]?(?:s|sec)|mmps"
_WRONG_SPEED_UNITS = r"(?:m|cm|in|inch|ft) ?/ ?(?:s|sec|min)|mm ?/ ?min|ipm|%"
_WRONG_UNITS = rf"{_WRONG_SPEED_UNITS}|m|cm|um|µm|in|inch|inches|met(?:er|re)s?|rad|radians?|ms"
_HEADING = re.compile(rf"(.*?)\s*(?:[(\[](.*)[)\]]|[\s_/]({_SPEED_UNIT}|mm|deg|degrees|°|{_WRONG_UNITS}))")
_UNIT = re.compile(rf"[(\[]?(?:{_SPEED_UNIT}|mm|deg|degrees|°|s|pulses?|-|({_WRONG_UNITS}))[)\]]?", re.IGNORECASE)
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)
_NO_THOUSANDS = 20  # so many m would be no step between two rows
_LABELS = ("name", "label", "id", "point")
_FLAGS = dict.fromkeys(["1", "on", "true", "yes"], 1.0) | dict.fromkeys(["0", "off", "false", "no"], 0.0)

_Row = tuple[int, list[str]]


class Table(NamedTuple):
    """Numbers as the file gives them, in mm and degrees."""

    values: Floats  # (rows, columns), finite, with the columns in the order of `layout`
    layout: Sequence[str]  # the one that the file matched
    lines: Sequence[int]  # the file's line number of each row, for messages
    labels: list[str]  # each row's entry in a column called name, label, id or point; empty if there is none
    others: Mapping[str, Floats] = MappingProxyType({})  # (rows,) each optional column that it has; a flag is 0 or 1
    unused: Sequence[str] = ()  # the headings of the rest
    has_header: bool = False


class _Wanted(NamedTuple):
    layouts: Sequence[Sequence[str]]
    optional: Sequence[str]
    flags: Sequence[str]
    max_rows: int


def joint_layouts(joint_names: Sequence[str]) -> list[Sequence[str]]:
    """The headings that people give to joints: their names, or j1, q1, a1, axis1 or joint1 and so on."""
    numbers = range(1, len(joint_names) + 1)
    return [joint_names, *([f"{stem}{n}" for n in numbers] for stem in ("j", "q", "a", "axis", "joint"))]


def read_table(
    path: Path | str,
    *layouts: Sequence[str],
    optional: Sequence[str] = (),
    flags: Sequence[str] = (),
    max_rows: int | None = None,
) -> Table:
    """Read the columns of the first layout that fits, from a file or, for "-", standard input.

    A header row may give the columns in any order and letter case, among others. Without one, the number of
    columns must be a layout's. Titles, comments and empty rows are skipped. There is at least one row.

    Args:
        optional, flags: columns of numbers, and columns of on and off, that the last layout may have under a header.
        max_rows: of the last layout.
    """
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            _refuse(f"a table may hold {MAX_BYTES // 10**6} MB; split it", ErrorCode.TOO_LARGE)
        if b"\0" in data:
            _refuse("it is a workbook, UTF-16 or not text; save it as CSV in UTF-8")
        delimiter = max(",;\t| ", key=lambda candidate: _count_numbers(data[:50_000], candidate))
        return _read(
            _rows(data, delimiter),
            _Wanted(layouts, optional, flags, MAX_ROWS if max_rows is None else max_rows),
            delimiter,
        )
    except csv.Error as error:
        raise MotionError(ErrorCode.INVALID_FILE, f"{path}: not readable as CSV: {error}") from None
    except MotionError as error:
        raise MotionError(error.code, f"{path}: {error}") from None


def _refuse(problem: str, code: ErrorCode = ErrorCode.INVALID_FILE) -> NoReturn:
    raise MotionError(code, problem)


def _rows(data: bytes, delimiter: str) -> Iterator[_Row]:
    """The rows that hold anything, without their empty last cells."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="replace", newline="")
    lines = (line.replace("\N{MINUS SIGN}", "-") for line in text)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    for row in reader:
        if reader.line_num > line and any(_NUMBER.fullmatch(cell.strip()) for cell in row[-1].split(delimiter)[1:]):
            _refuse(f"line {line} opens a quotation mark that swallows the rows after it; close it")
        cells = [cell.strip() for cell in row]
        if delimiter == " " and cells[:1] == ["#"]:
            cells[:2] = ["".join(cells[:2])]  # the mark of a comment is no column
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells
        line = reader.line_num + 1


def _count_numbers(data: bytes, delimiter: str) -> int:
    rows = itertools.islice(_rows(data.replace(b'"', b" "), delimiter), 200)
    return sum(bool(_NUMBER.fullmatch(cell)) for _, cells in rows for cell in cells)


def _key(name: str) -> str:
    return re.sub(r"[\s_#-]", "", name).casefold()


def _find_column(row: _Row, name: str) -> tuple[int, str] | None:
    """The index and the stated unit of the column called `name`."""
    line, cells = row
    found = [(index, "") for index, cell in enumerate(cells) if _key(cell) == _key(name)]
    if len(found) > 1:
        found = [(index, unit) for index, unit in found if cells[index] == name] or found
    if not found:
        headings = (_HEADING.fullmatch(cell[:200].casefold()) for cell in cells)
        found = [(i, m[2] or m[3] or "") for i, m in enumerate(headings) if m and _key(m[1]) == _key(name)]
    if len(found) > 1:
        _refuse(f"line {line} has {len(found)} columns called {name!r}; keep one")
    return found[0] if found else None


def _header_columns(row: _Row, layout: Sequence[str]) -> list[int] | None:
    found = [column for name in layout if (column := _find_column(row, name))]
    if len({index for index, _ in found}) < len(layout):
        return None
    for index, unit in found:
        if re.fullmatch(_WRONG_UNITS, unit.strip()):
            _refuse(f"line {row[0]}: column {row[1][index]!r} is in {unit}; give millimetres, degrees and seconds")
    return [index for index, _ in found]


def _read(rows: Iterator[_Row], wanted: _Wanted, delimiter: str) -> Table:
    opening, layouts = list(itertools.islice(rows, 50)), wanted.layouts
    width = min(map(len, layouts))
    for position, row in enumerate(opening):
        if sum(bool(_NUMBER.fullmatch(cell)) for cell in row[1]) >= width:
            break
        for layout in layouts:
            if columns := _header_columns(row, layout):
                return _collect(itertools.chain(opening[position + 1 :], rows), layout, columns, row, delimiter, wanted)
    names = ", ".join(layouts[0])
    for position, (line, cells) in enumerate(opening):
        numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
        if not numbers and len(cells) >= width and (delimiter != " " or len(cells) == len(opening[-1][1])):
            _refuse_header((line, cells), layouts)
        if _COMMENT.match(cells[0]) or not numbers:
            continue
        for layout in layouts:
            if len(layout) == len(cells):
                body = itertools.chain(opening[position:], rows)
                return _collect(body, layout, list(range(len(layout))), None, delimiter, wanted)
        if position and any(_find_column(opening[position - 1], layout[0]) for layout in layouts):
            _refuse_header(opening[position - 1], layouts)
        _refuse(f"line {line} has {len(cells)} values; give {len(layouts[0])} ({names}), or a header that names them")
    _refuse(f"it has no rows of numbers; give the columns {names}")


def _refuse_header(row: _Row, layouts: Sequence[Sequence[str]]) -> NoReturn:
    meant = max(layouts, key=lambda layout: sum(bool(_find_column(row, name)) for name in layout))
    missing = ", ".join(name for name in meant if not _find_column(row, name))
    _refuse(f"the header on line {row[0]} has no column {missing}; the columns needed are {', '.join(meant)}")


def _collect(
    rows: Iterator[_Row],
    layout: Sequence[str],
    columns: list[int],
    header: _Row | None,
    delimiter: str,
    wanted: _Wanted,
) -> Table:
    if layout is not wanted.layouts[-1]:
        wanted = _Wanted(wanted.layouts, (), (), MAX_ROWS)
    optional, flags = _optional_columns(header, wanted.optional), _optional_columns(header, wanted.flags)
    names, columns, states = [*layout, *optional], [*columns, *optional.values()], array("d")
    width = len(header[1] if header else layout)
    label = next((found[0] for name in _LABELS if header and (found := _find_column(header, name))), None)
    values, lines, labels, marks = array("d"), array("l"), [], _DecimalMarks(delimiter)
    for line, cells in rows:
        if header and cells == header[1]:
            continue
        cells += [""] * (width - len(cells))
        texts = [cells[column] for column in columns]
        numeric = all(map(_NUMBER.fullmatch, texts))
        if _COMMENT.match(cells[0]):
            if numeric:
                _refuse(f"line {line} starts with # and may be a comment or a row; delete the line or the #")
            continue
        if _SUMMARY.fullmatch(cells[0]):
            _refuse(f"line {line} is a summary row, {cells[0]!r}; delete it, or rename it if it is a point")
        if not numeric and not lines and _is_row_of_units(line, texts):
            continue
        if len(cells) > width:
            _refuse(f"line {line} has {len(cells)} values for {width} columns; for decimal commas, separate with ;")
        numbers = [float(text.replace(",", ".")) for text in texts] if numeric else [math.nan]
        if not all(map(math.isfinite, numbers)):
            name, text = next(pair for pair in zip(names, texts, strict=True) if not _is_finite(pair[1]))
            shown = repr(text[:40]) if text else "empty"
            _refuse(f"line {line}: {name} is {shown}; give a finite number, with no unit or thousands separator")
        if len(lines) >= wanted.max_rows:
            _refuse(f"line {line} is past the {wanted.max_rows} rows that it may hold; split it", ErrorCode.TOO_LARGE)
        for name, column in flags.items():
            states.append(_flag(line, name, cells[column]))
        marks.note(line, texts)
        values.extend(numbers)
        lines.append(line)
        if label is not None:
            labels.append(cells[label])
    if not lines:
        _refuse("it has a header but no rows of numbers")
    marks.check()
    table = np.hstack([np.array(each).reshape(len(lines), -1) for each in (values, states) if each])
    others = dict(zip([*optional, *flags], table[:, len(layout) :].T, strict=True))
    used = {*columns, *flags.values(), label}
    unused = [cell for index, cell in enumerate(header[1] if header else ()) if cell and index not in used]
    return Table(np.ascontiguousarray(table[:, : len(layout)]), layout, lines, labels, others, unused, bool(header))


def _optional_columns(header: _Row | None, names: Sequence[str]) -> dict[str, int]:
    return {name: found[0] for name in names if header and (found := _header_columns(header, [name]))}


def _flag(line: int, name: str, text: str) -> float:
    if (state := _FLAGS.get(text if text in _FLAGS else re.sub(r"[.,]0+$", "", text).casefold())) is None:
        _refuse(f"line {line}: {name} is {repr(text[:40]) if text else 'empty'}; give 1 or 0, or on or off")
    return state


def _is_row_of_units(line: int, texts: list[str]) -> bool:
    units = [unit for text in texts if (unit := _UNIT.fullmatch(text))]
    if wrong := [unit[1] for unit in units if unit[1]]:
        _refuse(f"line {line} names the unit {wrong[0]}; give millimetres, degrees and seconds")
    return len(units) == len(texts)


def _is_finite(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text)) and math.isfinite(float(text.replace(",", ".")))


def _only_fit_as_decimals(one: str, other: str) -> bool:
    """Nothing steps from 70 to 75853 between two rows, so 75.853 after 70 is a decimal."""
    whole, marked = sorted((one, other), key=lambda text: bool(_GROUPED.fullmatch(text)))
    if not (_GROUPED.fullmatch(marked) and whole.lstrip("+-").isdecimal()):
        return False
    value = float(marked.replace(",", "."))
    return abs(value) >= _NO_THOUSANDS and 0.5 <= float(whole) / value <= 2


class _DecimalMarks:
    """Tells a decimal mark from a thousands separator, by how the whole file writes its numbers."""

    def __init__(self, delimiter: str) -> None:
        self._usual = "," if delimiter == ";" else "."
        self._first: dict[str, str] = {}  # mark -> where it first stands
        self._surely_decimal = False
        self._before: list[str] = []  # the last row

    def note(self, line: int, texts: list[str]) -> None:
        joined = "".join(texts)
        for mark in ".,":
            if mark not in joined or (mark in self._first and self._surely_decimal):
                continue
            marked = [text for text in texts if mark in text]
            self._first.setdefault(mark, f"{marked[0]!r} on line {line}")
            self._surely_decimal |= mark == self._usual or not all(map(_GROUPED.fullmatch, marked))
        if self._first and not self._surely_decimal:
            self._surely_decimal = any(map(_only_fit_as_decimals, texts, self._before))
        self._before = texts

    def check(self) -> None:
        places = " and ".join(self._first.values())
        if len(self._first) > 1:
            _refuse(f"{places} use different marks; use one decimal mark and no thousands separator")
        if self._first and not self._surely_decimal:
            _refuse(f"{places} may hold a thousands separator; remove it, or write decimals with {self._usual!r}")
