"""The one exception for a user's mistake."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user can mend. The message gives the cause and the remedy."""

    def __init__(self, problem: str, key: str = "") -> None:
        super().__init__(f"{key}: {problem}" if key else problem)
        self.problem, self.key = problem, key


@contextmanager
def under(table: str) -> Iterator[None]:
    """Puts the table's name before the key of any mistake made in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(error.problem, f"{table}.{error.key}".strip(".")) from None


def spelt(name: object) -> str:
    """As names are kept: "Simply supported" is "simply-supported"."""
    return "-".join(str(name).lower().replace("_", " ").split())


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest known one."""
    known = list(known)
    if near := get_close_matches(name.lower(), known, n=1):
        return InputError(f"unknown {what} {name!r}; did you mean {near[0]!r}?")
    return InputError(f"unknown {what} {name!r}; choose from {', '.join(known)}")
