"""Names that describe a POI, or that unrelated businesses often share."""

import re
from collections.abc import Collection
from functools import cache

from kg_build.brands.rules import load_brand_rules
from kg_build.sources.osm.tag_rules import load_tag_rules
from kg_core.names import split_words
from kg_core.taxonomy import load_taxonomy, read_ontology_file


@cache
def load_generic_words() -> frozenset[str]:
    lines = [
        line for line in read_ontology_file("generic_words.txt").splitlines() if line[:1] != "#"
    ]
    labels = [category.name for category in load_taxonomy()]
    tag_values = [*load_tag_rules()["value"], *load_tag_rules()["value2"]]
    return frozenset(split_words(" ".join([*lines, *labels, *tag_values])))


def is_descriptive(name: str) -> bool:
    """Return whether `name` has only generic words and numbers, as "Pharmacy" or "Café Bar"."""
    words, generic_words = split_words(name), load_generic_words()
    return len("".join(words)) > 1 and all(w in generic_words or w.isdigit() for w in words)


def is_common_name(name: str, local_words: Collection[str] = ()) -> bool:
    """Return whether `name` has only generic, common and local words, as "Golden Dragon"."""
    words, common_words = split_words(name), _load_common_words()
    return len("".join(words)) > 1 and all(
        word in common_words or word in local_words or word.isdigit() for word in words
    )


def strip_generic_text(name: str) -> str:
    """Return the specific words of `name`. Chinese and Japanese need no space around a word."""
    words = split_words(_compile_unspaced_words().sub(" ", name))
    return " ".join(word for word in words if word not in load_generic_words())


@cache
def _compile_unspaced_words() -> re.Pattern[str]:
    words = [word for word in load_generic_words() if "\u3041" <= word[0] <= "\u9fff"]
    return re.compile("|".join(sorted(words, key=lambda word: (-len(word), word))))


@cache
def _load_common_words() -> frozenset[str]:
    return load_generic_words().union(split_words(load_brand_rules().common_words))
