"""The view of a city that a report about one brand may show."""

import logging
from dataclasses import replace

import polars as pl

from kg_build.user_data.merge import apply_dataset
from kg_core.errors import InputError
from kg_services.city_context import CityContext
from kg_services.dataset_merge import merge_datasets, read_dataset
from kg_services.model_manager import LoadedModel, apply_model_to_city, open_model
from kg_services.ranking.request import RankingRequest
from kg_services.ranking.scoring_context import resolve_scoring_context
from kg_services.store import Store

OMISSION_NOTE = (
    "Your data about other brands is left out, so sites and figures can differ from those of "
    "`sitekg plan` and the map. `sitekg report --include-private` includes it."
)

log = logging.getLogger("sitekg")


def load_shareable_model(store: Store, request: RankingRequest) -> LoadedModel:
    """Return the request's model on a city whose only user data is the target brand's own.

    That is the brand's rows of each store list, and region data only if it has any such rows.
    """
    model = open_model(store, request.city, request.model, request.as_of)
    snapshot, context = store.get_snapshot(), model.context
    city_id = context.city.id
    build, entry = snapshot.get_build(city_id, request.as_of), snapshot.manifest.cities[city_id]
    own_row = resolve_scoring_context(store, request, model).own_brand
    own_lines = {}
    if own_row is not None:
        is_own = pl.col("brand") == context.brands[own_row].brand
        for name, outcomes in merge_datasets(snapshot, city_id, entry, {}).outcomes.items():
            if entry.additions[name].kind == "stores":
                own_lines[name] = outcomes.filter(is_own)["line"].drop_nulls()
    is_users_brand = any(map(len, own_lines.values()))
    if request.conditions and not is_users_brand:
        raise InputError(
            "--where uses your region data, which a report about another brand leaves out. "
            "Give --include-private to include it."
        )

    city, has_omissions = snapshot.read_build(city_id, build.public_build), False
    for name, dataset in entry.additions.items():
        tables = dict(read_dataset(snapshot, city_id, dataset))
        rows = tables["rows"]
        if dataset.kind == "stores":
            rows = rows.filter(pl.col("line").is_in(list(own_lines.get(name, []))))
        elif not is_users_brand:
            rows = rows.clear()
        has_omissions |= rows.height < tables["rows"].height
        if rows.height:
            city, _ = apply_dataset(city, name, dataset.kind, tables | {"rows": rows})
    if not has_omissions:
        return model
    log.info(OMISSION_NOTE)
    shareable = apply_model_to_city(store, model, city, request.as_of)
    return replace(
        shareable,
        context=CityContext(city, context.is_mostly_outside),
        note=" ".join(filter(None, [OMISSION_NOTE, shareable.note])),
    )
