"""Normalisation, ordering and fuzzy lookup of names."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from kg_core.errors import InputError, NotFoundError

MAX_NAME_LENGTH = 500
MAX_CITY_LENGTH = 100

# Accents of alphabets only: the marks of kana and Indic scripts make a different word.
_ACCENTS = re.compile("[\u0300-\u036f]")
_LETTER_REPLACEMENTS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "ʼ": "'"}
)
_ASCII_FOLDING = bytes(code if chr(code).isalnum() else ord(" ") for code in range(256)).lower()
_VARIATION_SELECTORS = re.compile("[\u180b-\u180d\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]")
_NUMBER = re.compile(r"[0-9]{1,30}(\.[0-9]+)?")


def strip_variation_selectors(name: str) -> str:
    """Return `name` without the invisible code points that select a glyph variant."""
    return _VARIATION_SELECTORS.sub("", name)


def split_words(name: str) -> list[str]:
    """Return the words of `name`, without case, accents, width or punctuation."""
    if name.isascii():
        return name.encode().translate(_ASCII_FOLDING).decode().split()
    plain_name = strip_variation_selectors(name).replace("™", "")
    unaccented = _ACCENTS.sub("", unicodedata.normalize("NFKD", plain_name))
    unaccented = unicodedata.normalize("NFC", unaccented).casefold().translate(_LETTER_REPLACEMENTS)
    return "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in unaccented).split()


def normalize_name(name: str) -> str:
    """Return a key that is equal for spelling variants. A name of only symbols is its own key."""
    return "".join(split_words(name)) or strip_variation_selectors(name).strip() or name.strip()


def get_id_sort_key(identifier: str) -> tuple[int, float, str]:
    """Return a sort key that orders numeric ids by value, before all other ids."""
    if _NUMBER.fullmatch(identifier):
        return 0, float(identifier), identifier
    return 1, 0.0, identifier


def normalize_city_id(name: str) -> str:
    """Return the identifier that the store and the graph use for a `--city` name."""
    identifier = unicodedata.normalize("NFC", name).strip().lower()
    if not 0 < len(identifier) <= MAX_CITY_LENGTH or not identifier.isprintable():
        raise InputError(
            f"`city` must be 1 to {MAX_CITY_LENGTH} printable characters, got {name[:120]!r}."
        )
    if "/" in identifier or not identifier.strip("."):
        raise InputError(
            f"`city` is a URL path segment, so it cannot contain '/' or be only dots, got {name!r}."
        )
    return identifier


class NameIndex:
    """Maps a name to its index in `names`, ignoring case, accents and punctuation.

    Among names with one normalised key, an exact match has priority, then the earliest index in
    `preference`. A name has priority over an alias.
    """

    def __init__(
        self,
        kind: str,
        names: Sequence[str],
        aliases: Mapping[int, Iterable[str]] | None = None,
        preference: Iterable[int] | None = None,
    ) -> None:
        self._kind = kind
        self._names = names
        self._index_by_name = {name: index for index, name in reversed(list(enumerate(names)))}
        self._indices_by_key: dict[str, list[int]] = defaultdict(list)
        order = list(range(len(names)) if preference is None else preference)
        for index in order:
            self._indices_by_key[normalize_name(names[index])].append(index)
        for index in order:
            for alias in (aliases or {}).get(index, ()):
                self._indices_by_key[normalize_name(alias)].append(index)

    def get(self, name: str) -> int | None:
        if name in self._index_by_name:
            return self._index_by_name[name]
        if len(name) > MAX_NAME_LENGTH:
            raise InputError(
                f"A {self._kind} name can have at most {MAX_NAME_LENGTH} characters, got {len(name):,}."
            )
        return next(iter(self._indices_by_key.get(normalize_name(name), ())), None)

    def find_index(self, name: str) -> int:
        """Return the index of `name`, or raise `NotFoundError` with the closest names."""
        if (index := self.get(name)) is not None:
            return index
        suggestions = [self._names[index] for index in self.search_names(name)[:5]]
        raise NotFoundError(f"There is no {self._kind} named {name!r}.", suggestions)

    def search_names(self, text: str) -> list[int]:
        """Return the indices of prefix, then substring matches of `text`, or else of fuzzy matches."""
        search_key = normalize_name(text)
        keys = sorted(
            (key for key in self._indices_by_key if search_key in key),
            key=lambda key: (key != search_key, not key.startswith(search_key)),
        )
        keys = keys or difflib.get_close_matches(search_key, self._indices_by_key, n=5, cutoff=0.6)
        return list(dict.fromkeys(index for key in keys for index in self._indices_by_key[key]))
