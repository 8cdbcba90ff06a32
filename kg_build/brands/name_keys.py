"""Matching keys for names: normalized, split by script, romanized, and the paper's similarity."""

import re
import unicodedata
from functools import cache, lru_cache
from typing import Any

import jellyfish

from kg_core.names import normalize_name, split_words, strip_variation_selectors

MIN_JARO_SIMILARITY = 0.8
NAME_CACHE_SIZE = 1 << 16

_HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_KANA = "\u3041-\u30fa\u30fc-\u30ff"
_KANA_CHARACTER = re.compile(f"[{_KANA}]")
_EAST_ASIAN_RUN = re.compile(f"[{_HAN}{_KANA}]+")
_NON_LATIN = f"\u0370-\u1cff{_HAN}{_KANA}\uac00-\ud7af"
_NON_LATIN_CHARACTER = re.compile(f"[{_NON_LATIN}]")
_BILINGUAL_NAME = re.compile(
    rf"([{_NON_LATIN}][^A-Za-z]*)\s+([A-Za-z0-9][^{_NON_LATIN}]*)"
    rf"|([A-Za-z][^{_NON_LATIN}]*)\s+([{_NON_LATIN}][^A-Za-z]*)"
)
_STOP_WORDS = {"and", "the"}


@lru_cache(maxsize=NAME_CACHE_SIZE)
def split_key_words(name: str) -> tuple[str, ...]:
    """Return the normalized words of `name`, without "and" and "the"."""
    words = split_words(name)
    if not _STOP_WORDS.isdisjoint(words):
        words = [word for word in words if word not in _STOP_WORDS]
    return tuple(words)


@lru_cache(maxsize=NAME_CACHE_SIZE)
def make_key(name: str) -> str:
    """Return a key that ignores case, accents, punctuation, "the", and "and" versus "&"."""
    return "".join(split_key_words(name)) or normalize_name(name)


def list_deletions(name_key: str) -> list[str]:
    """Return `name_key` and its one-character deletions. Keys at edit distance 1 share one."""
    return [name_key, *(name_key[:i] + name_key[i + 1 :] for i in range(len(name_key)))]


def is_wikidata_id(brand_id: str) -> bool:
    """Return whether `brand_id` is a Wikidata item. A name key is lower case, so it never is."""
    return brand_id[:1] == "Q" and brand_id[1:].isdigit()


def has_non_latin_script(name: str) -> bool:
    return not name.isascii() and bool(_NON_LATIN_CHARACTER.search(name))


def split_bilingual_name(name: str) -> list[str]:
    """Return the two names in one such as "星巴克 Starbucks", or an empty list."""
    match = None if name.isascii() else _BILINGUAL_NAME.fullmatch(name)
    return [part for part in match.groups() if part] if match else []


def romanize_name(name: str, is_japanese: bool) -> str:
    """Convert kana to Hepburn, and Han characters to Hepburn if `is_japanese`, else to Pinyin."""
    if name.isascii():
        return name
    name = strip_variation_selectors(unicodedata.normalize("NFKC", name))
    convert = (
        _convert_to_hepburn if is_japanese or _KANA_CHARACTER.search(name) else _convert_to_pinyin
    )
    return _EAST_ASIAN_RUN.sub(lambda run: f" {convert(run[0])} ", name)


def make_paper_key(name: str, is_japanese: bool) -> str:
    return " ".join(split_words(romanize_name(name, is_japanese))) or normalize_name(name)


def matches_paper_rule(first_key: str, second_key: str) -> bool:
    """Return whether two keys have equal Soundex codes and a Jaro similarity of at least 0.8."""
    return (
        jellyfish.soundex(first_key) == jellyfish.soundex(second_key)
        and jellyfish.jaro_similarity(first_key, second_key) >= MIN_JARO_SIMILARITY
    )


@lru_cache(maxsize=NAME_CACHE_SIZE)
def _convert_to_hepburn(text: str) -> str:
    parts = _load_kakasi().convert(text)
    # pykakasi drops an unknown character and the character after it.
    if "".join(part["orig"] for part in parts) != text or not all(p["hepburn"] for p in parts):
        return text
    return "".join(part["hepburn"] for part in parts)


def _convert_to_pinyin(text: str) -> str:
    from pypinyin import lazy_pinyin

    return "".join(lazy_pinyin(text))


@cache
def _load_kakasi() -> Any:
    import pykakasi

    return pykakasi.kakasi()
