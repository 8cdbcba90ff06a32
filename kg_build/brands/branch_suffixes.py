"""Candidate brand names: a POI's name without the part that identifies the branch."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import cache

from kg_build.brands.generic_names import load_generic_words
from kg_build.brands.name_keys import has_non_latin_script, make_key, split_key_words
from kg_build.brands.rules import load_brand_rules
from kg_core.names import split_words

MAX_WORDS = 12

_SEPARATOR = re.compile(r"\s+[-–—|/@·]\s*|\s*[(),:«»\"#№【】「」]|\s+at\s+", re.IGNORECASE)
_ENDINGS = "(?:店|支社|支行|分行|出張所|営業所|分局|점|SS)"
_BRANCH_ENDING = re.compile(rf"{_ENDINGS}\)?$")
_SPACED_BRANCH = re.compile(rf"(.+?)\s+\S+{_ENDINGS}")
_MAX_BRAND_LENGTH = 40


def list_delimited_stems(name: str, branch: str | None = None) -> list[str]:
    """Return `name` without a branch that `branch` or punctuation delimits, longest first."""
    letters = name.replace(" ", "").replace("'", "").replace("&", "")
    is_plain = letters.isascii() and letters.isalnum() and " at " not in name.lower()
    if is_plain and not branch and not name.endswith("SS"):
        return []
    name = unicodedata.normalize("NFKC", name)
    stems = []
    if branch and name.rfind(branch) > 0:
        stems.append(name[: name.rfind(branch)].strip())
    if match := _SPACED_BRANCH.fullmatch(name):
        stems.append(match[1])
    separators = list(_SEPARATOR.finditer(name))[:MAX_WORDS]
    stems += [name[: separator.start()] for separator in reversed(separators) if separator.start()]
    return [stem for stem in stems if make_key(stem) != make_key(name)]


def list_trailing_segments(name: str) -> list[str]:
    """Return the text after each separator, where a hotel often names its chain."""
    return [part for part in _SEPARATOR.split(name)[1:MAX_WORDS] if part.strip()]


def iter_inferred_stems(name: str, local_words: Collection[str]) -> Iterator[str]:
    """Yield `name` without a suffix that resembles a branch name, longest first.

    The suffix has a Japanese, Chinese or Korean branch ending, or has only numbers, generic words
    and `local_words`, those of the city's streets and neighbourhoods. A surname does not qualify.
    """
    if has_non_latin_script(name):
        name_key, has_ending = make_key(name), _BRANCH_ENDING.search(name)
        for end in range(min(len(name_key) - 1, _MAX_BRAND_LENGTH), 1, -1):
            is_suffix = has_ending or name_key[end:] in load_generic_words()
            if is_suffix and _is_word_boundary(name_key, end):
                yield name_key[:end]
    words, suffix_words = list(split_key_words(name)[:MAX_WORDS]), load_suffix_words()
    while len(words) > 1:
        word = words.pop()
        if word not in suffix_words and word not in local_words and not word[0].isdigit():
            break
        yield " ".join(words)


def iter_word_prefixes(name: str) -> Iterator[str]:
    """Yield each run of the first words of `name`, longest first."""
    words = split_key_words(name)[:MAX_WORDS]
    return (" ".join(words[:end]) for end in range(len(words), 0, -1))


def strip_generic_prefix(name: str) -> str:
    """Return `name` from its first word that is not generic: "ibis" for "Hotel Ibis"."""
    words, generic_words = split_key_words(name), load_generic_words()
    for start, word in enumerate(words):
        if word not in generic_words:
            return " ".join(words[start:]) if start else name
    return name


@cache
def load_suffix_words() -> frozenset[str]:
    """Return the words that can follow a brand in a branch's name in any city."""
    return load_generic_words().union(split_words(load_brand_rules().branch_words))


def _is_word_boundary(text: str, index: int) -> bool:
    """Return whether `index` is outside a Latin word and not before a long-vowel mark."""
    return not re.fullmatch("[a-z]{2}|.\u30fc", text[index - 1 : index + 1])
