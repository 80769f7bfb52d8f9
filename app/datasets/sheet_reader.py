"""A script: a workbook's bytes in, one sheet out as JSON. Its arguments are a limit on cells, and a sheet's name.

It runs as a process of its own, with capped memory, because a tiny workbook can ask for gigabytes (one stray cell in
the far corner is enough) and a failed allocation in the reader ends the whole process.
"""

import contextlib
import io
import json
import sys
from collections.abc import Sequence

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

MAX_MEMORY = 3 * 2**29


def cell_json(value: object) -> str | list[str]:
    """A text as it is. Anything else is its type's name, and its text."""
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return value if isinstance(value, str) else [type(value).__name__, str(value)]


def cells_of(sheet: CalamineSheet, most: int) -> Sequence[Sequence[object]]:
    last_row, last_column = sheet.end or (0, 0)
    if (last_row + 1) * (last_column + 1) > most:
        raise MemoryError
    return sheet.to_python(skip_empty_area=False)


def read_sheet(data: bytes, most_cells: int, wanted: str) -> dict[str, object]:
    """The sheet of that name, or with no name the fullest visible one."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    every = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    named = [sheet for sheet in every if sheet.name.strip().casefold() == wanted.strip().casefold()]
    if wanted and not named:
        return {"name": None, "others": [sheet.name for sheet in every]}
    chosen = named or [sheet for sheet in every if sheet.visible == SheetVisibleEnum.Visible]
    sheets = {sheet.name: cells_of(book.get_sheet_by_name(sheet.name), most_cells) for sheet in chosen}
    filled = {name: sum(len(row) - row.count("") for row in rows) for name, rows in sheets.items()}
    name = max(filled, key=filled.__getitem__)
    others = [other for other, cells in filled.items() if cells and other != name]
    return {"name": name, "others": others, "rows": [list(map(cell_json, row)) for row in sheets[name]]}


def main() -> None:
    if sys.platform != "win32":
        import resource

        with contextlib.suppress(ValueError, OSError):  # macOS refuses some limits
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    sys.stdout.write(json.dumps(read_sheet(sys.stdin.buffer.read(), int(sys.argv[1]), json.loads(sys.argv[2]))))


if __name__ == "__main__":
    main()
