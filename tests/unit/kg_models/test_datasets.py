from dataclasses import replace

import polars as pl

from kg_models.registry import get_default_settings
from tests.support.cities import make_city


def test_default_settings_follow_dataset_not_city_name():
    other_city, namesake = (make_city([("A", 0)], name=name) for name in ("Testville", "Chicago"))
    imported = replace(namesake, sources=namesake.sources.with_columns(id=pl.lit("opensiterec")))
    defaults = get_default_settings("lightgcn", other_city)
    assert get_default_settings("lightgcn", namesake) == defaults
    assert get_default_settings("lightgcn", imported)["l2"] != defaults["l2"]
