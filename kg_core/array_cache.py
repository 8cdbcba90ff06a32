"""Groups of arrays that derive from one build, cached as `.npz` files."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

ArrayGroup = Mapping[str, Any]
"""NumPy arrays and CSR matrices, by key."""

_CSR_COMPONENTS = ("data", "indices", "indptr", "shape")


@dataclass(frozen=True)
class ArrayCache:
    """`read_file` returns None for a missing or damaged file. The defaults cache nothing."""

    read_file: Callable[[str], bytes | None] = lambda _name: None
    write_file: Callable[[str, bytes], None] = lambda _name, _data: None

    def get_or_compute(self, name: str, factory: Callable[[], ArrayGroup]) -> ArrayGroup:
        """Return the arrays cached under `name`; call `factory()` on a miss."""
        if (data := self.read_file(f"{name}.npz")) is not None:
            return deserialize_arrays(data)
        arrays = factory()
        self.write_file(f"{name}.npz", serialize_arrays(arrays))
        return arrays


NO_CACHE = ArrayCache()


def serialize_arrays(arrays: ArrayGroup) -> bytes:
    dense_arrays: dict[str, Any] = {}
    for key, value in arrays.items():
        if sparse.issparse(value):
            matrix = value.tocsr()
            dense_arrays |= {f"{key}.{part}": getattr(matrix, part) for part in _CSR_COMPONENTS}
        else:
            dense_arrays[key] = value
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **dense_arrays)
    return buffer.getvalue()


def deserialize_arrays(data: bytes) -> ArrayGroup:
    arrays = dict(np.load(io.BytesIO(data), allow_pickle=False))
    for key in [key.removesuffix(".indptr") for key in arrays if key.endswith(".indptr")]:
        *components, shape = (arrays.pop(f"{key}.{part}") for part in _CSR_COMPONENTS)
        arrays[key] = sparse.csr_array(tuple(components), shape=tuple(shape))
    return arrays
