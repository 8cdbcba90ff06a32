"""Which stored dataset a file, a path or a name refers to."""

import os
import re
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from kg_core.errors import InputError, NotFoundError
from kg_store.manifest import UserDataset

MAX_DATASET_NAME_LENGTH = 200


def resolve_path(path: str | os.PathLike[str]) -> str:
    return os.path.realpath(os.path.expanduser(path))


def choose_dataset_name(
    datasets: Mapping[str, UserDataset], dataset: UserDataset, name: str | None
) -> str:
    """Return the name for `dataset`: that of the one which it replaces, or else an unused one."""
    if name is not None:
        if not 0 < len(name := name.strip()) <= MAX_DATASET_NAME_LENGTH or not name.isprintable():
            raise InputError(
                f"--name must have 1 to {MAX_DATASET_NAME_LENGTH} printable characters, got {name[:80]!r}."
            )
        if name in datasets and datasets[name].kind != dataset.kind:
            raise InputError(
                f"The dataset {name!r} holds {datasets[name].kind}. Give another --name."
            )
        return name
    if dataset.path is None:
        raise InputError("A dataframe has no path to identify it. Give `name`.")
    path = Path(dataset.path)
    same_kind = {key: other for key, other in datasets.items() if other.kind == dataset.kind}
    candidates = [
        key
        for key, other in same_kind.items()
        if (other.path, other.sheet) == (dataset.path, dataset.sheet)
    ]
    is_certain = True
    if not candidates:
        candidates, is_certain = _find_pathless_candidates(same_kind, path.name, dataset.subjects)
    if len(candidates) == 1 and is_certain:
        return candidates[0]
    if candidates:
        raise InputError(
            f"It is unclear whether {path} replaces {_quote_names(candidates)}. Give --name: "
            "that name to replace it, or a new name to keep both."
        )
    suffix = f" ({dataset.sheet})" if dataset.sheet else ""
    names = [f"{Path(*path.parts[-depth:])}{suffix}" for depth in range(1, len(path.parts) + 1)]
    for candidate in names:
        if candidate not in datasets:
            return candidate
    return next(key for number in count(2) if (key := f"{names[0]} ({number})") not in datasets)


def find_dataset(datasets: Mapping[str, UserDataset], name_or_path: str, city: str) -> str:
    """Return the name of the one dataset with exactly this name or path."""
    path = resolve_path(name_or_path) if name_or_path.isprintable() else None
    by_path = [key for key, dataset in datasets.items() if path and dataset.path == path]
    candidates = by_path
    if named := datasets.get(name_or_path):
        if name_or_path in by_path:
            return name_or_path
        # A name that was taken from a file describes the other files of that name just as well.
        namesakes = [
            key
            for key, dataset in datasets.items()
            if not named.is_named and dataset.path and dataset.path.endswith(f"/{name_or_path}")
        ]
        candidates = list(dict.fromkeys([name_or_path, *by_path, *namesakes]))
        if not named.path and not by_path:
            return name_or_path  # Nothing but its name can refer to it.
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise NotFoundError(
            f"{city} has no dataset with the name or path {name_or_path!r}.", list(datasets)
        )
    choices = "; ".join(f"{key!r} from {datasets[key].path or 'no path'}" for key in candidates)
    raise InputError(
        f"{name_or_path!r} fits several datasets: {choices}. Give one's whole path or its name."
    )


def _find_pathless_candidates(
    datasets: Mapping[str, UserDataset], file_name: str, subjects: Iterable[str]
) -> tuple[list[str], bool]:
    """Return the format 1 datasets that a file may replace, and whether their subjects agree."""
    candidates, subject_set = {}, set(subjects)
    for name, dataset in datasets.items():
        is_namesake = re.fullmatch(rf"{re.escape(file_name)}( \(\d+\))?", name)
        is_unrelated = subject_set and dataset.subjects and subject_set.isdisjoint(dataset.subjects)
        if is_namesake and dataset.path is None and not dataset.is_named and not is_unrelated:
            candidates[name] = bool(subject_set) and subject_set == set(dataset.subjects)
    return list(candidates), all(candidates.values())


def _quote_names(names: Iterable[str]) -> str:
    return " or ".join(map(repr, names))
