"""Each record's label, group and position, from a table or from the names of folders."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hardware.labfiles.options import ImportOptions
from hardware.labfiles.traces import listed
from hardware.labfiles.vocabulary import name_and_unit, plain
from platecore import InputError
from platecore.progress import log
from platecore.units import to_si

_COLUMNS = {
    **dict.fromkeys(("file", "filename", "path", "source"), "file"),
    **dict.fromkeys(("record", "tap", "shot"), "record"),
    **dict.fromkeys(("label", "class"), "label"),
    **dict.fromkeys(("group", "specimen"), "group"),
    **{form.format(axis): axis for axis in "xy" for form in ("{}", "{}pos", "pos{}", "{}position")},
}
_BLANKS = {"label": "", "group": "", "x": math.nan, "y": math.nan}
Row = dict[str, Any]


class Labels:
    """Finds every file's rows when built, so that a mistake shows before the long work."""

    def __init__(self, files: Sequence[Path], options: ImportOptions) -> None:
        self.table = options.labels
        self.by_folder = [_from_folders(file, options.folders) for file in files]
        self.rows: list[list[Row]] = [[]] * len(files)
        if self.table:
            try:
                self.rows = _matched(files, _read(self.table, options.encoding))
            except InputError as error:
                raise InputError(f"{self.table} {error}") from None

    def of(self, file: int, count: int) -> list[Row]:
        """The values for each of the `count` records that a file gave."""
        rows = self.rows[file] or [{}]
        if "record" not in rows[0] or len(rows) == count == 1:  # a lone tap may bear any number
            return [self.by_folder[file] | rows[0]] * count
        numbered = {row["record"]: row for row in rows}
        if set(numbered) != set(range(1, count + 1)):
            raise InputError(
                f"gave {count} records, but {self.table} has {len(rows)} rows for it, numbered "
                f"{min(numbered)} to {max(numbered)}; give it one row for each, from 1"
            )
        return [self.by_folder[file] | numbered[number + 1] for number in range(count)]


def record_variables(rows: Sequence[Row]) -> dict[str, list[Any]]:
    """The recording's variables. Labels and groups are integers if all are written so."""
    variables: dict[str, list[Any]] = {
        name: [row.get(name, blank) for row in rows]
        for name, blank in _BLANKS.items()
        if any(name in row for row in rows)
    }
    for name in {"label", "group"} & set(variables):
        variables[name] = _in_one_spelling(variables[name])
        if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in set(variables[name])):
            variables[name] = [int(text) for text in variables[name]]
    if counts := Counter(variables.get("label", ())).most_common(12):  # a misspelt one shows
        log.info(
            "Labels: %s", ", ".join(f"{n} {'without' if k == '' else repr(k)}" for k, n in counts)
        )
    return variables


def _in_one_spelling(texts: list[str]) -> list[str]:
    """Sound and sound are one class, and P1 and p1 one specimen. The commoner spelling stays."""
    spellings: dict[str, str] = {}
    for text, _ in Counter(texts).most_common():
        if (kept := spellings.setdefault(_folded(text), text)) != text:
            log.warning("Note: %r was taken as %r", text, kept)
    return [spellings[_folded(text)] for text in texts]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _from_folders(file: Path, meanings: Sequence[str]) -> Row:
    if not meanings:
        return {}
    folders = file.resolve().parent.parts[1:] if ".." in file.parts else file.absolute().parts[1:-1]
    if len(folders) < len(meanings):
        raise InputError(f"{file} is not {len(meanings)} folders deep; shorten --folders")
    return dict(zip(reversed(meanings), reversed(folders), strict=False))


def _read(path: Path, encoding: str) -> list[Row]:
    try:
        text = path.read_text(encoding)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}; check the path") from None
    except UnicodeError:
        raise InputError("is not UTF-8 text; save it as CSV UTF-8, or give --encoding") from None
    for separator in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise InputError(f"is no CSV table ({error}); save it as CSV") from None
        for top, (_, cells) in enumerate(lines):
            titles = [name_and_unit(_folded(cell)) for cell in cells]
            names = [_COLUMNS.get(plain(name), "") for name, _ in titles]
            if "file" in names and set(names) & {"label", "group", "x", "y"}:
                if twice := [name for name, n in Counter(names).items() if name and n > 1]:
                    raise InputError(f"has two columns for the {twice[0]}; keep one")
                if unread := [c for c, name in zip(cells, names, strict=True) if c and not name]:
                    log.info("Columns of %s that are not read: %s", path, listed(unread))
                columns = {name: (i, titles[i][1]) for i, name in enumerate(names) if name}
                return [_row(*line, columns) for line in lines[top + 1 :] if any(line[1])]
    raise InputError("needs a row of titles with `file` and some of `label`, `group`, `x` and `y`")


def _row(line: int, cells: list[str], columns: dict[str, tuple[int, str]]) -> Row:
    row: Row = {"line": line}
    for name, (index, _) in columns.items():
        row[name] = cells[index] if index < len(cells) else ""
    row["units"] = {name: unit for name, (_, unit) in columns.items()}
    return row


def _converted(row: Row) -> Row:
    """A row that is in use, with its numbers read."""
    row = dict(row)
    may_lack = {"label", *["group"] * (row.get("label") == "")}
    may_lack |= set() if row.get("x") or row.get("y") else {"x", "y"}
    for name, unit in row.pop("units").items():
        where = f"the {name} in line {row['line']}"
        if not row[name]:
            if name not in may_lack:
                raise InputError(f"lacks {where}; fill it in")
            del row[name]
        elif name == "record":
            if not re.fullmatch(r"[0-9]{1,9}", row[name]):
                raise InputError(f"has {row[name]!r} as {where}; number records from 1")
            row[name] = int(row[name])
        elif name in ("x", "y"):
            has_unit, row[name] = row[name][-1].isalpha(), row[name].replace("−", "-")
            try:
                row[name] = to_si(row[name] if has_unit else f"{row[name]} {unit}", "m")
            except InputError as error:
                raise InputError(f"has a mistake in {where}: {error}") from None
            if abs(row[name]) > 50:
                raise InputError(
                    f"has {row[name]:g} m as {where}; title the column as in '{name} (mm)'"
                )
    return row


def _matched(files: Sequence[Path], rows: list[Row]) -> list[list[Row]]:
    """A row names a file by any tail of its path, with or without the extension.

    Files may lack rows, or rows files. Both at once look like a misspelt name.
    """
    by_name: dict[str, list[Row]] = {}
    for row in rows:
        name = _folded(row["file"]).replace("\\", "/").removeprefix("./").lstrip("/")
        by_name.setdefault(name, []).append(row)
    matched: list[list[Row]] = []
    owners: dict[str, Path] = {}
    for file in map(Path.absolute, files):
        parts = _folded(file.as_posix()).lstrip("/").split("/")
        tails = ["/".join(parts[first:]) for first in range(len(parts))]
        names = (name for tail in tails for name in (tail, tail.removesuffix(file.suffix.lower())))
        if not (name := next((name for name in names if name and name in by_name), "")):
            matched.append([])
            continue
        if owners.setdefault(name, file) != file:
            raise InputError(
                f"names {name!r}, which is both {owners[name]} and {file}; add folders"
            )
        own = [_converted(row) for row in by_name[name]]
        if len({row.get("record") for row in own}) < len(own):
            lines = ", ".join(str(row["line"]) for row in own[:5])
            raise InputError(
                f"names {name!r} more than once (lines {lines}); keep one row, "
                "or number the file's records in a column `record`"
            )
        matched.append(own)
    if [] in matched and (strays := [name for name in by_name if name and name not in owners]):
        stray = by_name[strays[0]][0]
        raise InputError(
            f"has no row for {files[matched.index([])]}, and line {stray['line']} names "
            f"{stray['file']!r}, which is none of the files; mend that name, or delete the row"
        )
    if not owners:
        raise InputError("names none of the files; give each a row")
    return matched
