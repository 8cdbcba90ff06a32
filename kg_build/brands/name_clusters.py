"""Chains that are in no tag or index, clustered by name."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import jellyfish

from kg_build.brands.branch_suffixes import iter_inferred_stems, list_delimited_stems
from kg_build.brands.components import find_components
from kg_build.brands.generic_names import is_common_name, is_descriptive, strip_generic_text
from kg_build.brands.matcher import (
    MIN_DISTINCTIVE_LENGTH,
    Match,
    PoiRecord,
    count_specific_bytes,
    is_distinctive,
)
from kg_build.brands.name_keys import (
    has_non_latin_script,
    list_deletions,
    make_key,
    matches_paper_rule,
    romanize_name,
    split_bilingual_name,
    split_key_words,
)
from kg_build.brands.nsi_index import BrandIndex
from kg_build.brands.rules import get_lineage, load_brand_rules, load_chain_categories
from kg_core.spatial.projection import WGS84

NAME_GROUP = "name group"
MIN_SEPARATION_METRES = 100
"""POIs of one name within this distance are the entrances or buildings of one site."""
MIN_LOCAL_NAME_SITES = 4
"""A name such as "Broadway Deli" needs this many POIs to count as a chain."""

_MIN_VARIANT_LENGTH = 6
_MIN_SINGLE_STEM_LENGTH = 5
_MAX_TYPO_KEY_LENGTH = 60
_REPEATED_CHARACTER = re.compile(r"(.)(?=\1)")
_DIGITS = re.compile(r"\d+")

_Node = tuple[str, str]
"""A medium or broad category, and the key of a romanized name."""


class _Spelling(NamedTuple):
    """One form of a POI's name. A translation links POIs but never names their brand."""

    text: str
    poi: PoiRecord
    is_translation: bool


def cluster_by_name(
    pois: Sequence[PoiRecord], index: BrandIndex, local_words: Collection[str]
) -> dict[str, Match]:
    """Return matches by POI id for POIs of one category family that share a specific name.

    Near spellings must satisfy the paper's rule and differ as a typo or a spelling variant does.
    """
    rules, chain_categories = load_brand_rules(), load_chain_categories()
    candidate_categories = chain_categories.difference(rules.non_chain_categories)
    non_chain_kinds = set(rules.non_chain_kinds)
    spellings: dict[_Node, list[_Spelling]] = defaultdict(list)
    primary_nodes: list[tuple[PoiRecord, _Node]] = []
    edges: list[tuple[_Node, _Node]] = []
    spellings_by_poi = [
        _list_spellings(poi, index, local_words)
        for poi in pois
        if poi.category in candidate_categories and non_chain_kinds.isdisjoint(poi.kinds)
    ]
    # Romanization loads large dictionaries, and a translation needs it only to equal a name.
    native_keys = {
        make_key(text)
        for text, _, is_translation in chain.from_iterable(spellings_by_poi)
        if not (is_translation or text.isascii())
    }
    for poi_spellings in spellings_by_poi:
        nodes = [_make_node(spelling, native_keys) for spelling in poi_spellings]
        for node, spelling in zip(nodes, poi_spellings, strict=True):
            spellings[node].append(spelling)
        if len(nodes) > 1:
            edges += [(nodes[0], node) for node in nodes[1:]]
        primary_nodes.append((poi_spellings[0].poi, nodes[0]))

    # The generic-name tests are slow, so they run only on nodes that have a link.
    edges += [(node, node) for node, members in spellings.items() if len(members) > 1]
    edges += chain(
        _iter_branch_name_edges(primary_nodes, local_words),
        _iter_spelling_variant_edges(spellings),
        _iter_typo_edges(spellings),
        _iter_unspecific_category_edges(primary_nodes),
    )
    linked_spellings = {
        node: [
            spelling
            for spelling in spellings[node]
            if not _is_generic(spelling.poi.name, spelling.poi, index)
        ]
        for node in set(chain.from_iterable(edges))
    }
    matches: dict[str, Match] = {}
    for nodes in find_components(e for e in edges if all(map(linked_spellings.__getitem__, e))):
        members = {s.poi.id: s.poi for node in nodes for s in linked_spellings[node]}
        texts = {
            node: [s.text for s in linked_spellings[node] if not s.is_translation] for node in nodes
        }
        family, name_key = min(nodes, key=lambda node: (-len(texts[node]), node))
        if len(members) > 1:
            name = select_modal_name(texts[family, name_key])
            if _is_chain(name, list(members.values()), index, local_words):
                matches |= dict.fromkeys(members, Match(f"{name_key}-{family}", name, NAME_GROUP))
    return matches


def select_modal_name(names: Collection[str]) -> str:
    """Return the most frequent spelling. In a tie, a native script wins over a romanization."""
    if len(distinct_names := set(names)) == 1:
        return distinct_names.pop()
    counts = Counter(names)
    return min(counts, key=lambda name: (-counts[name], name.isascii(), name))


def _list_spellings(
    poi: PoiRecord, index: BrandIndex, local_words: Collection[str]
) -> list[_Spelling]:
    """Return the full name, then its specific stems and its names in another script."""
    spellings = [_Spelling(poi.name, poi, False)]
    stems = split_bilingual_name(poi.name) + list_delimited_stems(poi.name, poi.branch)
    if not stems and poi.name.isascii() and all(map(str.isascii, poi.names)):
        return spellings
    is_non_latin = has_non_latin_script(poi.name)
    translations = [name for name in poi.names if has_non_latin_script(name) != is_non_latin]
    for text in dict.fromkeys([*stems, *translations]):
        is_translation = text not in stems
        is_common = is_common_name(text, () if is_translation else local_words)
        if not is_common and not index.is_generic(text, poi.kinds):
            spellings.append(_Spelling(text, poi, is_translation))
    return spellings


def _make_node(spelling: _Spelling, native_keys: Collection[str]) -> _Node:
    text, poi, _ = spelling
    name_key = make_key(text)
    if name_key in native_keys:
        name_key = make_key(romanize_name(text, poi.location.country == "jp"))
    _, medium, broad = get_lineage(poi.category)
    return broad if len(name_key) >= MIN_DISTINCTIVE_LENGTH else medium, name_key


def _is_generic(name: str, poi: PoiRecord, index: BrandIndex) -> bool:
    return is_descriptive(name) or index.is_generic(name, poi.kinds)


def _iter_branch_name_edges(
    primary_nodes: Sequence[tuple[PoiRecord, _Node]],
    local_words: Collection[str],
) -> Iterator[tuple[_Node, _Node]]:
    """Link a name to a complete name that is its inferred stem.

    The two must have the same narrow category, or the same broad one if the stem is distinctive.
    """
    complete_names = {(poi.category, make_key(poi.name)): node for poi, node in primary_nodes}
    counts = Counter(node for _, node in primary_nodes)
    stem_keys = {name_key for _, name_key in chain(complete_names, counts)}
    for poi, node in primary_nodes:
        if poi.name.isascii() and stem_keys.isdisjoint(accumulate(split_key_words(poi.name)[:-1])):
            continue
        # Restaurants are often named after their owners, so a short name is weak evidence there.
        broad = get_lineage(poi.category)[2]
        min_length = 7 if broad == "food_and_beverage" else 3
        for name in (poi.name, *split_bilingual_name(poi.name)):
            for stem in iter_inferred_stems(name, local_words):
                stem_key = stem.replace(" ", "")
                if len(stem_key.encode()) < min_length:
                    break
                stem_node = complete_names.get((poi.category, stem_key))
                if not stem_node and (broad, stem_key) in counts and is_distinctive(stem):
                    stem_node = broad, stem_key
                if not stem_node or is_common_name(stem, local_words):
                    continue
                if counts[stem_node] > 1 or count_specific_bytes(stem) >= _MIN_SINGLE_STEM_LENGTH:
                    yield node, stem_node
                    break


def _iter_spelling_variant_edges(nodes: Iterable[_Node]) -> Iterator[tuple[_Node, _Node]]:
    """Link keys that differ only by doubled letters, "ou" for "o", "k" for "c", or a final "s"."""
    first_nodes: dict[_Node, _Node] = {}
    for node in nodes:
        family, name_key = node
        if len(name_key) >= _MIN_VARIANT_LENGTH:
            skeleton = _REPEATED_CHARACTER.sub("", name_key.replace("ou", "o")).replace("k", "c")
            first_node = first_nodes.setdefault((family, skeleton.removesuffix("s")), node)
            if first_node != node and _are_similar(first_node[1], name_key):
                yield first_node, node


def _iter_typo_edges(spellings: Mapping[_Node, list[_Spelling]]) -> Iterator[tuple[_Node, _Node]]:
    """Link a key that occurs once to a frequent key at edit distance 1.

    Such keys share a single-character deletion, so hashing the deletions takes linear time.
    """
    counts = {
        node: len({spelling.poi.id for spelling in members}) if len(members) > 1 else 1
        for node, members in spellings.items()
        if MIN_DISTINCTIVE_LENGTH - 1 <= len(node[1]) <= _MAX_TYPO_KEY_LENGTH
    }
    frequent_keys: dict[_Node, list[str]] = defaultdict(list)
    blocks = set()
    for (family, name_key), count in counts.items():
        if count >= (2 if len(name_key) >= 2 * MIN_DISTINCTIVE_LENGTH else 3):
            blocks.add((family, jellyfish.soundex(name_key)))
            for deletion in list_deletions(name_key):
                frequent_keys[family, deletion].append(name_key)
    for (family, name_key), count in counts.items():
        if count == 1 and (family, jellyfish.soundex(name_key)) in blocks:
            for deletion in list_deletions(name_key):
                for other_key in frequent_keys.get((family, deletion), ()):
                    if (
                        max(len(name_key), len(other_key)) >= MIN_DISTINCTIVE_LENGTH
                        and jellyfish.damerau_levenshtein_distance(name_key, other_key) == 1
                        and _are_similar(name_key, other_key)
                    ):
                        yield (family, other_key), (family, name_key)


def _iter_unspecific_category_edges(
    primary_nodes: Sequence[tuple[PoiRecord, _Node]],
) -> Iterator[tuple[_Node, _Node]]:
    """Link a shop of unspecified kind to its namesakes if they are all of one category family."""
    unspecific = set(load_brand_rules().unspecific_categories)
    unspecific_nodes = {node[1]: node for poi, node in primary_nodes if poi.category in unspecific}
    namesakes = defaultdict(set)
    for poi, node in primary_nodes:
        is_shop = node[1] in unspecific_nodes and any(k.startswith("shop/") for k in poi.kinds)
        if is_shop and poi.category not in unspecific:
            namesakes[node[1]].add(node)
    for name_key, nodes in namesakes.items():
        if len(nodes) == 1:
            yield unspecific_nodes[name_key], nodes.pop()


def _are_similar(first_key: str, second_key: str) -> bool:
    has_same_numbers = _DIGITS.findall(first_key) == _DIGITS.findall(second_key)
    return has_same_numbers and matches_paper_rule(first_key, second_key)


def _is_chain(
    name: str, members: list[PoiRecord], index: BrandIndex, local_words: Collection[str]
) -> bool:
    """Return whether POIs that share `name` are unlikely to be one site or a coincidence."""
    specific_text = strip_generic_text(name) or name
    is_local = is_common_name(specific_text, local_words)
    if is_common_name(name) or (is_local and len(members) < MIN_LOCAL_NAME_SITES):
        return False
    if any(map(_is_practitioner, members)):
        return False
    if 2 * sum(map(_has_descriptive_translation, members)) > len(members):
        return False
    if len(members) == 2 and not (
        _have_related_kinds(members[0], members[1], index)
        and _is_long_enough(specific_text, members[0].category)
    ):
        return False
    _, _, lon, lat = members[0].location
    return any(
        WGS84.inv(lon, lat, poi.location.lon, poi.location.lat)[2] > MIN_SEPARATION_METRES
        for poi in members[1:]
    )


def _is_practitioner(poi: PoiRecord) -> bool:
    """Return whether the name is a person's with a title, as "Jane Roe, M.D." is."""
    _, comma, title = poi.name.rpartition(",")
    return bool(comma) and make_key(title) in load_brand_rules().professional_titles.split()


def _has_descriptive_translation(poi: PoiRecord) -> bool:
    """Return whether a name in another script only describes the POI, as "Printing Area" does."""
    if not has_non_latin_script(poi.name):
        return False
    translations = [
        [name, *list_delimited_stems(name)][-1]
        for name in (*poi.names, *split_bilingual_name(poi.name))
        if not has_non_latin_script(name)
    ]
    return bool(translations) and all(map(is_descriptive, translations))


def _is_long_enough(specific_text: str, category: str) -> bool:
    if set(get_lineage(category)).isdisjoint(load_brand_rules().short_name_categories):
        return True
    name_key = make_key(specific_text)
    return len(name_key.encode()) >= (9 if has_non_latin_script(name_key) else 5)


def _have_related_kinds(first: PoiRecord, second: PoiRecord, index: BrandIndex) -> bool:
    unspecific = load_brand_rules().unspecific_categories
    return (
        first.category == second.category
        or first.category in unspecific
        or second.category in unspecific
        or not index.expand_kinds(first.kinds).isdisjoint(second.kinds)
    )
