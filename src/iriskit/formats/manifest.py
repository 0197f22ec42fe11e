"""The CSV text of a manifest, as people save it."""

import csv
import io
import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain

from iriskit.support.errors import DataSetError
from iriskit.support.files import read_file

MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")
_MAX_BYTES = 500_000_000
REQUIRED_COLUMNS = ("path", "subject", "eye")
# `mask` is the iris under whichever convention its data set follows; the others name their class.
LABEL_COLUMNS = ("mask", "eyeball", "iris", "pupil", "eyelashes", "reflections", "usable")


def read_text(path: str | os.PathLike[str]) -> str:
    try:
        return read_file(path, _MAX_BYTES, DataSetError).decode("utf-8-sig")
    except UnicodeDecodeError as cause:
        raise DataSetError("not UTF-8 text; save it as CSV UTF-8") from cause


def table_rows(text: str, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the line number and filled cells of each row under the header, wherever that stands."""
    lines = io.StringIO(text, newline=None).readlines()
    for separator in ",;\t|":
        rows = _csv_rows(lines, separator)
        names = ((span, [cell.lower() for cell in cells]) for span, cells in rows)
        if not (found := next(((span, row) for span, row in names if set(required) <= set(row)), None)):
            continue
        header = found[1]
        if repeated := [name for name in (*REQUIRED_COLUMNS, *LABEL_COLUMNS) if header.count(name) > 1]:
            raise DataSetError(f"two columns are named {repeated[0]}")
        for span, cells in chain([found], rows):  # the header's own quote may be the open one
            if len(span) > 1 and any(_lists_a_file(lines[number - 1], separator, header) for number in span[1:]):
                raise _unclosed_quote(span[0])
            if any(cells[len(header) :]):
                raise DataSetError(f"line {span[0]} has more cells than the header; quote its text")
            row = {name: cell for name, cell in zip(header, cells, strict=False) if cell}
            if any("\n" in row.get(name, "") for name in (*REQUIRED_COLUMNS, *LABEL_COLUMNS)):
                raise _unclosed_quote(span[0])
            if row and [cell.lower() for cell in cells] != header:
                yield span[0], row
        return
    names_text = f"columns {', '.join(required[:-1])} and {required[-1]}" if required[1:] else f"column {required[0]}"
    raise DataSetError(f"found no header row with the {names_text}")


def _csv_rows(lines: Sequence[str], separator: str) -> Iterator[tuple[range, list[str]]]:
    """Yield the numbers of the lines that each row takes up, and its cells."""
    # Only a quote that is still open takes the added empty line into its row.
    reader = csv.reader([*lines, "\n"], delimiter=separator, skipinitialspace=True)
    first = 1
    try:
        for cells in reader:
            if first <= len(lines) < reader.line_num:
                raise _unclosed_quote(first)
            yield range(first, reader.line_num + 1), [cell.strip() for cell in cells]
            first = reader.line_num + 1
    except csv.Error as cause:  # a cell past the reader's limit
        if reader.line_num > first:
            raise _unclosed_quote(first) from cause
        raise DataSetError(f"not a CSV file ({cause})") from cause


def _lists_a_file(line: str, separator: str, header: Sequence[str]) -> bool:
    """Tell a row that a stray quote has swallowed from the second line of a note."""
    row = dict(zip(header, (cell.strip(' "\n') for cell in line.split(separator)), strict=False))
    return bool(row.get("subject") and re.search(r"\w[./\\]\w", row.get("path", "")))


def _unclosed_quote(line: int) -> DataSetError:
    return DataSetError(f'line {line} opens a quote (") and does not close it; close it, or take it out')
