"""Costly results, kept on disk under a key that covers all they depend on.

An entry appears whole or not at all and has a checksum, so processes can share the cache.
Whatever goes wrong with it costs only time.
"""

import hashlib
import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from platecore.errors import InputError
from platecore.files import atomic_output, cache_folder

MAX_BYTES, MAX_ENTRIES = 4e9, 10_000  # beyond these, the entries used longest ago make way
_PACKAGES = "platecore", "lamb", "tap", "placement"


def cached(kind: str, key: str | bytes, compute: Callable[[], Sequence[NDArray]]) -> list[NDArray]:
    """The arrays that `compute` gives. `key` holds all its inputs; the source code counts too."""
    digest = hashlib.sha256(_source() + (key.encode() if isinstance(key, str) else key))
    path = cache_folder("results") / f"{kind}-{digest.hexdigest()[:32]}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile, NotImplementedError, RuntimeError):
        with path.open("rb") as file:
            arrays = list(np.lib.npyio.NpzFile(file).values())
        with suppress(OSError):
            os.utime(path)
        return arrays
    arrays = [np.asarray(array) for array in compute()]
    if (size := sum(array.nbytes for array in arrays)) <= MAX_BYTES:
        with suppress(OSError, InputError), atomic_output(path, force=True) as draft:
            _make_room(path.parent, size)
            np.savez(draft, *arrays)
    return arrays


def cached_array(kind: str, key: str, compute: Callable[[], NDArray]) -> NDArray:
    """The same for one array."""
    return cached(kind, key, lambda: [compute()])[0]


def keep_compiled_code() -> None:
    """From now on JAX's goes to the cache folder, unless the user has a place for it."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder("jax")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
        # JAX writes in place, so another run may read half an entry. It then compiles again.
        warnings.filterwarnings("ignore", "Error reading persistent compilation cache entry")


@cache
def _source() -> bytes:
    root = Path(__file__).parents[1]
    files = sorted(file for package in _PACKAGES for file in (root / package).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def _make_room(folder: Path, size: int) -> None:
    entries = []
    for path in folder.glob("*.npz"):
        with suppress(OSError):  # another process has just removed it
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    for count, (_, own, path) in enumerate(sorted(entries, reverse=True), 2):
        size += own
        if size > MAX_BYTES or count > MAX_ENTRIES:
            with suppress(OSError):
                path.unlink()
