"""Mutated inputs give a result or a `SitekgError`. SITEKG_EXAMPLES sets how many."""

import json
from contextlib import suppress

from hypothesis import given

import sitekg
from kg_services.ranking.site_input import parse_site
from tests.support.mutation import mutate_text

POLYGON = "POLYGON ((-30 10, -29.9 10, -29.9 10.1, -30 10))"
GEOMETRY = {"type": "Polygon", "coordinates": [[[-30, 10], [-29.9, 10], [-29.9, 10.1], [-30, 10]]]}


@given(mutate_text(POLYGON, json.dumps(GEOMETRY), "rent >= 1e3", "10.03, -29.98, Corner"))
def test_mutated_constraint_or_site_gives_result_or_sitekg_error(sample_store, text):
    target = sample_store, "sampleton", "Blue Heron Coffee"
    for limit in ({"polygon": text}, {"where": [text]}, {"area": text}):
        with suppress(sitekg.SitekgError):
            assert len(sitekg.recommend(*target, 3, limits=sitekg.Limits(**limit)).regions) <= 3
    with suppress(sitekg.SitekgError):
        json.dumps(sitekg.score_sites(*target, [parse_site(text)]), default=vars, allow_nan=False)
