"""Self-contained HTML reports, and CSV tables that spreadsheets read as text."""

import base64
import csv
import io
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter


def amount(value: float, unit: str, digits: int = 3) -> str:
    """Such as "1.2 nm". A unit that takes no prefix keeps the number as it is."""
    if unit not in ("m", "V", "Pa") or not math.isfinite(value):
        return f"{value:.{digits}g} {unit}"
    return EngFormatter(unit).format_data(float(f"{value:.{digits}g}"))


def _data_address(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=120)
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()


def write_report(path: Path, template: str, **values: Any) -> None:
    """Fill a template. Text is escaped, and `figure | picture` embeds a figure."""
    pages = Environment(
        loader=PackageLoader("platewave"), autoescape=True, undefined=StrictUndefined
    )
    pages.filters |= {"picture": _data_address, "amount": amount}
    path.write_text(pages.get_template(template).render(**values), "utf-8", errors="replace")


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe stops that."""
    if (
        isinstance(cell, str)
        and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        and cell.strip("+-")
    ):
        try:
            float(cell)
        except ValueError:
            return "'" + cell
    return cell


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a CSV file."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)
