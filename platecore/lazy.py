"""Public names that load on first use, so that a command pays only for what it runs."""

import ast
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any


def on_first_use(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """A package's `__getattr__`, `__dir__` and `__all__`, from its `if TYPE_CHECKING:` imports.

    So each name is listed once, where editors and type checkers see it too.
    """
    module: Any = sys.modules[package]
    homes = {
        alias.name: str(line.module)
        for block in ast.parse(module.__loader__.get_source(package)).body
        if isinstance(block, ast.If)
        for line in block.body
        if isinstance(line, ast.ImportFrom)
        for alias in line.names
    }

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"{package} has no {name!r}", name=name, obj=module)
        return getattr(import_module(homes[name]), name)

    return load, lambda: list(homes), list(homes)
