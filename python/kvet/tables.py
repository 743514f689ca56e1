"""`python -m kvet.tables FILE`: sends a table's rows to src/audit/sources/table.cpp."""

import csv
import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from kvet.workers.channel import Channel, Message

_LONGEST_ROW = 64 << 20
_COLUMNS_NAMED = 40

# A row's names and values, or why it has none.
Row = list[tuple[str, object]] | str
IsWanted = Callable[[str], bool]


class Unreadable(Exception):
    pass


def _plain(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().casefold())


def _lines(path: Path) -> Iterator[str]:
    """A byte that is not UTF-8 spoils only its own row."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        while line := file.readline(_LONGEST_ROW):
            if len(line) == _LONGEST_ROW:
                raise Unreadable("a line is over 64 MiB")
            yield line


def _json_rows(path: Path, _: IsWanted) -> Iterator[Row]:
    for number, line in enumerate(_lines(path), 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError) as error:
            yield f"line {number} is not JSON in UTF-8: {getattr(error, 'msg', error)}"
        else:
            yield [*fields.items()] if type(fields) is dict else f"line {number} is no JSON object"


def _csv_rows(path: Path, _: IsWanted) -> Iterator[Row]:
    csv.field_size_limit(_LONGEST_ROW)
    dialect = csv.excel_tab if path.suffix.lower() == ".tsv" else csv.excel
    reader = csv.reader(_lines(path), dialect, strict=True)
    names: list[str] = []
    while True:
        line = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if not names:
                raise Unreadable(f"its heading is not CSV with commas: {error}") from None
            yield f"the row from line {line} on is not CSV: {error}"
            continue
        if not "".join(cells).strip():
            continue
        if not names:
            names = _checked_heading(cells)
        elif len(cells) < len(names) or "".join(cells[len(names) :]).strip():
            yield f"line {line} has {len(cells)} cells, and the heading {len(names)}"
        else:
            yield [*zip(names, cells, strict=False)]


def _checked_heading(names: list[str]) -> list[str]:
    if "\0" in "".join(names):
        raise Unreadable("it is not UTF-8 text; save it as CSV UTF-8")
    if len(names) == 1:
        raise Unreadable(f"its heading is one column, {names[0][:200]!r}; commas must part them")
    return names


def _parquet_rows(path: Path, is_wanted: IsWanted) -> Iterator[Row]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise Unreadable("Parquet needs pyarrow: pip install pyarrow") from None
    try:
        file = pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
        names = file.schema_arrow.names
        for batch in file.iter_batches(batch_size=64, columns=[*filter(is_wanted, names)]):
            for fields in batch.to_pylist():
                yield [(name, fields.get(name)) for name in names]
    except (pyarrow.ArrowException, UnicodeError) as error:
        raise Unreadable(error) from None


_READERS = {
    ".jsonl": _json_rows,
    ".ndjson": _json_rows,
    ".csv": _csv_rows,
    ".tsv": _csv_rows,
    ".parquet": _parquet_rows,
}


def _encoded(role: str, value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, list | dict):
        raise ValueError(f"its {role} is a {type(value).__name__}, and not text")
    try:
        return b"" if value is None else str(value).encode()
    except UnicodeError:
        raise ValueError(f"its {role} is not UTF-8 text") from None


def _message(row: Row, roles: dict[str, list[str]]) -> Message:
    if isinstance(row, str):
        return Message({"error": row})
    names = [_plain(name) for name, _ in row]
    cells: dict[str, bytes] = {}
    try:
        for role, aliases in roles.items():
            found = [alias for alias in aliases if alias in names]
            if role == "solution" and len(found) > 1 and role not in found:
                either = " or ".join(found)
                raise ValueError(f"its solution could be {either}; say which with --column")
            for name in found[:1]:
                if names.count(name) > 1:
                    raise ValueError(f"it has two columns named {name}")
                cells[role] = _encoded(role, row[names.index(name)][1])
    except ValueError as error:
        return Message({"error": str(error)})
    body = {
        "cells": {role: index for index, role in enumerate(cells)},
        "columns": [
            name[:100].encode(errors="replace").decode() for name in names[:_COLUMNS_NAMED]
        ],
    }
    return Message(body, [memoryview(cell) for cell in cells.values()])


def main(path: Path) -> None:
    channel = Channel()
    roles = {role: [*map(_plain, names)] for role, names in channel.receive().body["roles"].items()}
    wanted = {name for names in roles.values() for name in names}
    try:
        if (read := _READERS.get(path.suffix.lower())) is None:
            raise Unreadable(f"its name must end in one of {', '.join(_READERS)}")
        for row in read(path, lambda name: _plain(name) in wanted):
            channel.send(_message(row, roles))
        channel.send(Message({"end": True}))
    except BrokenPipeError:
        return
    except (Unreadable, OSError) as error:
        channel.send(Message({"refusal": str(error).encode(errors="replace").decode()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
