"""Names in store lists, parsed into words without store numbers and legal suffixes."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

from kg_build.brands.branch_suffixes import load_suffix_words
from kg_build.brands.generic_names import load_generic_words
from kg_build.brands.name_keys import NAME_CACHE_SIZE, make_key, split_key_words
from kg_build.brands.rules import get_lineage, load_brand_rules
from kg_core.names import split_words

Words = tuple[str, ...]

_POSSESSIVE = re.compile(r"(?<=\w)['’`´]s\b", re.IGNORECASE)
_STORE_NUMBER = re.compile(
    r"[\s,(-]*(?:\b(?:store|shop|unit|branch)\s*#?|#|№|\b(?:no|nr)\b\.?)\s*\d.*", re.IGNORECASE
)
_STREET_NUMBER = re.compile(r"^\d{4,}\s+(?=\D)")
_TRAILING_WORD = re.compile(r"[\s,]+([\w.]+)$")
_MAX_NAME_LENGTH = 200


def strip_store_identifiers(name: str) -> str:
    """Return `name` without a marked store number, a leading street number and legal suffixes."""
    stem = " ".join(name.split())[:_MAX_NAME_LENGTH]
    stem = _STREET_NUMBER.sub("", _STORE_NUMBER.sub("", stem) or stem)
    while (match := _TRAILING_WORD.search(stem)) and make_key(match[1]) in _load_legal_suffixes():
        stem = stem[: match.start()]
    return stem.strip(" ,&-") or name


@lru_cache(maxsize=NAME_CACHE_SIZE)
def split_trade_name(name: str) -> Words:
    """Return the words of `name`, equal for "Aldi", "ALDI'S" and "Aldis", and "Seven" and "7"."""
    words = split_key_words(_POSSESSIVE.sub("s", name)[:_MAX_NAME_LENGTH])
    return tuple(map(_normalize_word, words)) or (make_key(name),)


def strip_store_words(words: Words) -> Words:
    """Return `words` without a final "store" or "shop"."""
    is_store_word = len(words) > 1 and words[-1] in load_brand_rules().store_words.split()
    return words[:-1] if is_store_word else words


def join_words(words: Sequence[str]) -> str:
    """Return a key that is equal for "Wal-Mart" and "Walmart"."""
    return "".join(words)


def get_specific_words(words: Words) -> Words:
    """Return `words` without those that describe a trade or a store."""
    descriptors, neutral_words = load_descriptor_categories(), _load_neutral_words()
    generic_words = load_generic_words()
    return tuple(
        word
        for word in words
        if word not in descriptors and word not in neutral_words and word not in generic_words
    )


def is_neutral_word(word: str) -> bool:
    """Return whether `word` can follow a brand of any category, as a number or "store" can."""
    return word in _load_neutral_words() or word[0].isdigit()


def is_category_descriptor(word: str, category: str) -> bool:
    """Return whether `word` describes the trade of a narrow `category`."""
    categories = load_descriptor_categories().get(word, ())
    is_listed = any(name in categories for name in get_lineage(category))
    return is_listed or (word in split_trade_name(category) and not is_neutral_word(word))


def is_trade_descriptor(word: str) -> bool:
    """Return whether `word` describes any trade."""
    return not is_neutral_word(word) and (
        word in load_descriptor_categories() or word in load_generic_words()
    )


def _normalize_word(word: str) -> str:
    if word in _load_number_words():
        return _load_number_words()[word]
    is_plural = len(word) > 3 and word.endswith("s") and not word.endswith("ss")
    # A generic word must remain recognizable, so "chips" is kept unless "chip" is generic too.
    if is_plural and (word not in load_suffix_words() or word[:-1] in load_suffix_words()):
        return word[:-1]
    return word


@cache
def _load_number_words() -> dict[str, str]:
    return {word: str(value) for value, word in enumerate(load_brand_rules().number_words.split())}


@cache
def _load_legal_suffixes() -> frozenset[str]:
    return frozenset(split_words(load_brand_rules().legal_suffixes))


@cache
def _load_neutral_words() -> frozenset[str]:
    rules = load_brand_rules()
    words = split_words(f"{rules.legal_suffixes} {rules.store_words} {rules.branch_words}")
    return frozenset(map(_normalize_word, words))


@cache
def load_descriptor_categories() -> dict[str, set[str]]:
    """Return the categories whose trade each normalized word describes."""
    categories: dict[str, set[str]] = {}
    for category, text in load_brand_rules().descriptors.items():
        for word in split_words(text):
            categories.setdefault(_normalize_word(word), set()).add(category)
    return categories
