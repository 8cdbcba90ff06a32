"""The OpenSiteRec paper's matcher: equal Soundex codes and a Jaro similarity threshold."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import jellyfish

from kg_build.brands.components import find_components
from kg_build.brands.matcher import Match, PoiRecord
from kg_build.brands.name_clusters import select_modal_name
from kg_build.brands.name_keys import MIN_JARO_SIMILARITY, make_paper_key
from kg_build.brands.nsi_index import BrandIndex

COMPARISON_WINDOW = 100
"""A key is compared with this many following keys of its Soundex code, in sorted order."""


def cluster_by_paper_rule(pois: Sequence[PoiRecord], index: BrandIndex) -> dict[str, Match]:
    """Return matches by POI id.

    The paper names each cluster from Wikidata. Here a cluster takes the item that most of its
    POIs are tagged with, or else the item that `index` has for its most frequent name.
    """
    pois_by_key: dict[str, list[PoiRecord]] = defaultdict(list)
    for poi in pois:
        pois_by_key[make_paper_key(poi.name, poi.location.country == "jp")].append(poi)
    self_loops = ((name_key, name_key) for name_key in pois_by_key)
    matches: dict[str, Match] = {}
    for keys in find_components(chain(self_loops, _iter_similar_pairs(pois_by_key))):
        members = [poi for name_key in sorted(keys) for poi in pois_by_key[name_key]]
        name = select_modal_name([poi.name for poi in members])
        example = next(poi for poi in members if poi.name == name)
        tags = Counter(poi.wikidata for poi in members if poi.wikidata).most_common(1)
        entry = index.find_entry(name, example.kinds, example.location, any_kind=True)
        item = tags[0][0] if tags else entry.brand if entry else None
        if item or len(members) > 1:
            match = Match(item or min(keys), name, "paper")
            matches |= {poi.id: match for poi in members}
    return matches


def _iter_similar_pairs(keys: Iterable[str]) -> Iterator[tuple[str, str]]:
    buckets = defaultdict(list)
    for name_key in sorted(keys):
        if name_key[0].isalnum():
            buckets[jellyfish.soundex(name_key)].append(name_key)
    for bucket in buckets.values():
        for start, first_key in enumerate(bucket, 1):
            for second_key in bucket[start : start + COMPARISON_WINDOW]:
                if jellyfish.jaro_similarity(first_key, second_key) >= MIN_JARO_SIMILARITY:
                    yield first_key, second_key
