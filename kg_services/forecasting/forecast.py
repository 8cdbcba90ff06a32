"""A median and an 80% interval for each candidate site, with drivers, analogues and validation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import shapely
from threadpoolctl import threadpool_limits

from kg_build.readers.tables import TableSource
from kg_core.array_types import Float64Array
from kg_core.tabular import RecordList, SpatialResult, list_field_names
from kg_models.demand.sales_forecast import (
    NEIGHBOUR_COUNT,
    CrossValidation,
    Prediction,
    SalesModel,
    compute_r_squared,
    cross_validate,
)
from kg_services.city_context import CityContext, get_city_context
from kg_services.demographics import get_demographics
from kg_services.forecasting.candidates import Candidates, read_candidates
from kg_services.forecasting.site_features import (
    build_site_features,
    compute_attribute_features,
    compute_location_features,
    count_nearby_pois,
)
from kg_services.forecasting.store_sales import StoreSales, read_store_sales
from kg_services.ranking.site_input import Site
from kg_services.store import Store
from kg_store.snapshot import Snapshot

DRIVER_COUNT = 5
ANALOGUE_COUNT = 3

UNTESTED_NOTE = (
    "The method was tested on station ridership, and is untested on retail sales: judge it by the "
    "cross-validated error on your own stores."
)


@dataclass(frozen=True)
class Driver:
    """`factor` multiplies the forecast of a typical store. The factors of all drivers give the median."""

    name: str
    factor: float

    def __str__(self) -> str:
        return f"{self.name} {self.factor - 1:+.0%}"


@dataclass(frozen=True)
class Analogue:
    """One of the stores most like a candidate. `metres` is its distance from the candidate."""

    name: str
    store_id: str | None
    actual: float
    metres: int

    def __str__(self) -> str:
        amount = f"{self.actual:,.0f}" if self.actual >= 1000 else f"{self.actual:.4g}"
        return f"{self.name} ({amount})"


@dataclass(frozen=True)
class SiteForecast:
    """`forecast` is the median, and `low` to `high` the 80% interval. All are null far from the city.

    `columns` has the other columns of the candidate's row.
    """

    name: str
    forecast: float | None
    low: float | None
    high: float | None
    lon: float
    lat: float
    drivers: list[Driver]
    analogues: list[Analogue]
    note: str | None
    columns: dict[str, str | None]


@dataclass(frozen=True)
class StorePerformance:
    """`expected`, `low` and `high` come from a model that did not see the store.

    `ratio` is `actual` over `expected`. `performance` is "over" above `high`, "under" below `low`,
    and otherwise "as expected".
    """

    name: str
    store_id: str | None
    actual: float
    expected: float
    low: float
    high: float
    ratio: float
    performance: str
    lon: float
    lat: float


@dataclass(frozen=True)
class ForecastAccuracy:
    """A method's cross-validated R² of the logarithm, and its median absolute error over the actual."""

    method: str
    r_squared: float
    median_error: float


@dataclass(frozen=True)
class Forecast(SpatialResult):
    """As a table, it has the candidate `sites`, best first. `stores` are sorted by `ratio`.

    `typical` is the forecast before any driver, and `validation` has the model's row first.
    """

    city: str
    brand: str
    target: str
    typical: float
    sites: list[SiteForecast]
    validation: list[ForecastAccuracy]
    stores: list[StorePerformance]
    notes: list[str]
    credit: str

    def list_columns(self) -> Sequence[str]:
        own_columns = self.sites[0].columns if self.sites else {}
        return list(dict.fromkeys([*list_field_names(SiteForecast)[:-1], *own_columns]))

    def to_rows(self) -> list[dict[str, Any]]:
        columns = self.list_columns()
        rows = (
            site.columns
            | {name: value for name, value in vars(site).items() if name != "columns"}
            | {"drivers": list(map(str, site.drivers)), "analogues": list(map(str, site.analogues))}
            for site in self.sites
        )
        return [{column: row[column] for column in columns} for row in rows]

    def list_geometries(self) -> list[shapely.Geometry]:
        return [shapely.Point(site.lon, site.lat) for site in self.sites]

    def _format_caption(self) -> str:
        return " ".join([*self.notes, self.credit])


def forecast(
    store: Store,
    city: str,
    brand: str,
    sites: Sequence[Site | str] | TableSource | None,
    target: str,
    *,
    decimal: str | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    crs: str | None = None,
) -> Forecast:
    """Forecast the column `target` of the brand's store list at each of the candidate `sites`.

    `sites` is a file, a dataframe, (name, longitude, latitude) tuples or street addresses; with
    None, only the stores are assessed. Its columns that the store list also has, such as size, are
    used. The model is fitted on each call, and nothing is stored.
    """
    snapshot = store.get_snapshot()
    context = get_city_context(snapshot, city)
    read_sites = partial(
        read_candidates, sites=sites, encoding=encoding, sheet=sheet, crs=crs, columns=columns
    )
    return build_forecast(
        snapshot, context, context.brand_names.find_index(brand), target, read_sites, decimal
    )


def build_forecast(
    snapshot: Snapshot,
    context: CityContext,
    brand_row: int,
    target: str,
    read_sites: Callable[[CityContext, Float64Array], Candidates],
    decimal: str | None = None,
) -> Forecast:
    """`read_sites` takes `context` and the stores' longitudes and latitudes."""
    sales = read_store_sales(snapshot, context, brand_row, target, decimal)
    store_lon_lat = sales.stores.select("lon", "lat").to_numpy()
    candidates = read_sites(context, store_lon_lat)
    is_near = candidates.rows["is_near"].to_numpy()
    lon_lat = np.vstack([store_lon_lat, candidates.rows.select("lon", "lat").to_numpy()[is_near]])
    attributes = compute_attribute_features(sales.columns, candidates.near_columns, decimal)
    demographics = get_demographics(snapshot, context.city.id)
    features = build_site_features(
        context,
        brand_row,
        sales.poi_rows,
        lon_lat,
        compute_location_features(context, demographics, brand_row, lon_lat),
        attributes.features,
    )
    is_store = np.arange(len(lon_lat)) < len(sales.sales)
    stores, near_sites = features.select_sites(is_store), features.select_sites(~is_store)
    log_sales = np.log(sales.sales)
    with threadpool_limits(1):  # Threads only slow down matrices of this size.
        validation = cross_validate(
            stores, log_sales, count_nearby_pois(context, brand_row, stores.km)
        )
        model = SalesModel(stores, log_sales)
        prediction = model.predict_sales(near_sites)
        analogue_rows = model.find_analogues(near_sites, ANALOGUE_COUNT)

    intervals = _compute_intervals(prediction, validation.interval_factor)
    forecasts, site_rows = [], np.cumsum(is_near) - 1
    for index, (name, lon, lat, note, _) in enumerate(candidates.rows.iter_rows()):
        own_columns = candidates.get_columns(index)
        if not is_near[index]:
            forecasts.append(
                SiteForecast(name, None, None, None, lon, lat, [], [], note, own_columns)
            )
            continue
        row = site_rows[index]
        analogues = _list_analogues(sales, analogue_rows[row], stores.km - near_sites.km[row])
        note = "; ".join(filter(None, [note, *attributes.candidate_remarks[row]])) or None
        drivers, (median, low, high) = _list_drivers(prediction, row), intervals[row]
        forecasts.append(
            SiteForecast(name, median, low, high, lon, lat, drivers, analogues, note, own_columns)
        )
    forecasts.sort(key=lambda site: -(site.forecast or 0))

    errors = _list_errors(log_sales, validation)
    notes = [
        *candidates.notes,
        *sales.notes,
        *(attributes.notes if forecasts else ()),
        _describe_validation(errors, len(log_sales), validation.fold_count),
        *_list_warnings(errors),
        UNTESTED_NOTE,
    ]
    return Forecast(
        city=context.city.id,
        brand=context.brands[brand_row].brand,
        target=sales.target,
        typical=_round_amount(np.exp(model.intercept)),
        sites=forecasts,
        validation=RecordList(ForecastAccuracy, errors),
        stores=RecordList(StorePerformance, _assess_stores(sales, validation)),
        notes=notes,
        credit=context.city.credit,
    )


def _round_amount(amount: float) -> float:
    return float(f"{amount:.4g}")


def _compute_intervals(
    prediction: Prediction | CrossValidation, interval_factor: float
) -> list[tuple[float, float, float]]:
    """Return the median and the two bounds of each row."""
    margins = interval_factor * prediction.deviations
    amounts = np.exp(prediction.log_values[:, None] + margins[:, None] * np.array([0, -1, 1]))
    return [(_round_amount(a), _round_amount(b), _round_amount(c)) for a, b, c in amounts]


def _list_drivers(prediction: Prediction, row: int) -> list[Driver]:
    """Return the largest effects, and then the remainder as one driver."""
    effects = sorted(
        ((name, values[row]) for name, values in prediction.effects.items()),
        key=lambda effect: -abs(effect[1]),
    )
    remainder = ("all else", sum(effect for _, effect in effects[DRIVER_COUNT:]))
    return [
        Driver(name, _round_amount(np.exp(effect)))
        for name, effect in (*effects[:DRIVER_COUNT], remainder)
    ]


def _list_analogues(
    sales: StoreSales, rows: Sequence[int], offsets_km: Float64Array
) -> list[Analogue]:
    return [
        Analogue(
            sales.stores["name"][int(row)],
            sales.stores["store_id"][int(row)],
            float(sales.sales[row]),
            round(1000 * float(np.hypot(*offsets_km[row]))),
        )
        for row in rows
    ]


def _assess_stores(sales: StoreSales, validation: CrossValidation) -> list[StorePerformance]:
    intervals = _compute_intervals(validation, validation.interval_factor)
    stores = []
    for (name, store_id, lon, lat), actual, (expected, low, high) in zip(
        sales.stores.iter_rows(), sales.sales.tolist(), intervals, strict=True
    ):
        performance = "under" if actual < low else "over" if actual > high else "as expected"
        ratio = _round_amount(actual / expected)
        stores.append(
            StorePerformance(
                name, store_id, actual, expected, low, high, ratio, performance, lon, lat
            )
        )
    return sorted(stores, key=lambda store: store.ratio)


def _list_errors(log_sales: Float64Array, validation: CrossValidation) -> list[ForecastAccuracy]:
    predictions = {
        "the model": validation.log_values,
        f"the {NEIGHBOUR_COUNT} nearest stores": validation.nearest_stores_baseline,
        "POIs within 500 m": validation.poi_count_baseline,
    }
    return [
        ForecastAccuracy(
            method,
            round(compute_r_squared(log_sales, log_values), 3),
            round(float(np.median(np.abs(np.expm1(log_values - log_sales)))), 3),
        )
        for method, log_values in predictions.items()
    ]


def _describe_validation(errors: list[ForecastAccuracy], store_count: int, fold_count: int) -> str:
    results = "; of ".join(
        f"{error.method}: R² {error.r_squared:.2f}, median error {error.median_error:.0%}"
        for error in errors
    )
    return f"Cross-validation on {store_count:,} stores, in {fold_count} folds, of {results}."


def _list_warnings(errors: list[ForecastAccuracy]) -> list[str]:
    model, *baselines = errors
    best = max(baselines, key=lambda error: error.r_squared)
    if model.r_squared < 0.1:
        return [
            "The model explains almost none of the differences between stores: do not rank by it."
        ]
    if model.r_squared <= best.r_squared:
        return [f"The model is no better than a forecast from {best.method}."]
    return []
