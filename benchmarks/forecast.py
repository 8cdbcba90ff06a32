"""Accuracy of sales forecasts on held-out transit stations, through `add_stores` and `forecast`.

    python benchmarks/forecast.py DATA_DIRECTORY [--splits 10]

The directory holds `opensiterec/`, `performance/` and `demographics/`. A held-out station is absent
from the store list, so the model knows neither its ridership nor its position.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import sitekg
from kg_models.demand.sales_forecast import (
    compute_r_squared,
    predict_from_count,
    predict_from_neighbours,
)
from kg_services.city_context import get_city_context
from kg_services.forecasting.site_features import count_nearby_pois

BRAND = "Transit Authority"
FOLD_COUNT = 5
# By city: the stations, the target column, the training size, and the population and jobs.
SYSTEMS = {
    "nyc": ("nyc-subway.csv", "weekly_swipes", 120, "nyc-tract-centres.csv"),
    "chicago": ("chicago-cta.csv", "entries_2022", 60, "chicago-tracts-2020.gpkg"),
}


def predict_held_out(store, city, stations, target, is_training):
    """Return the held-out stations' logarithms: actual, forecast, bounds and baselines."""
    training, test = stations.filter(is_training), stations.filter(~is_training)
    sitekg.add_stores(store, city, training, BRAND, name="stations")
    result = sitekg.forecast(store, city, BRAND, test.drop(target), target)
    test = test.join(result.to_polars().select("id", "forecast", "low", "high"), on="id")

    context = get_city_context(store.get_snapshot(), city)
    brand_row, log_sales = (
        context.brand_names.find_index(BRAND),
        np.log(training[target].to_numpy()),
    )
    training_km, test_km = (
        context.geometry.to_km(rows.select("lon", "lat").to_numpy()) for rows in (training, test)
    )
    training_counts, test_counts = (
        count_nearby_pois(context, brand_row, km) for km in (training_km, test_km)
    )
    return test.select(
        pl.col("forecast", "low", "high").log(),
        actual=pl.col(target).log(),
        nearest=predict_from_neighbours(training_km, log_sales, test_km),
        pois=predict_from_count(training_counts, log_sales, test_counts),
    )


def summarize_predictions(rows):
    """Return the R² of each method and the intervals' coverage, on the rows with a forecast."""
    scored = rows.drop_nulls()
    summary = {
        name: compute_r_squared(scored["actual"].to_numpy(), scored[name].to_numpy())
        for name in ("nearest", "pois", "forecast")
    }
    coverage = scored.select(pl.col("actual").is_between("low", "high").mean()).item()
    return summary | {"coverage": coverage, "unscored": rows.height - scored.height}


def print_summary(label, summary):
    figures = "  ".join(f"{name} {value:.3f}" for name, value in summary.items())
    print(f"{label:38}{figures}", flush=True)


def run_system(store, data_directory, city, split_count):
    file_name, target, training_size, demographics = SYSTEMS[city]
    stations = pl.read_csv(
        data_directory / "performance" / file_name, schema_overrides={"id": pl.String}
    )
    sitekg.import_opensiterec(store, city, data_directory / "opensiterec")

    summaries = []
    for seed in range(split_count):
        is_training = np.random.default_rng(seed).permutation(stations.height) < training_size
        rows = predict_held_out(store, city, stations, target, is_training)
        summaries.append(summarize_predictions(rows))
        print_summary(f"{city}, {training_size} stations, seed {seed}", summaries[-1])
    print_summary(
        f"{city}, {training_size} stations, mean", pl.DataFrame(summaries).mean().row(0, named=True)
    )

    sitekg.add_region_data(store, city, data_directory / "demographics" / demographics)
    folds = np.random.default_rng(0).permutation(stations.height) % FOLD_COUNT
    rows = pl.concat(
        predict_held_out(store, city, stations, target, folds != fold) for fold in range(FOLD_COUNT)
    )
    print_summary(f"{city}, five folds, population, jobs", summarize_predictions(rows))

    sitekg.add_stores(store, city, stations, BRAND, name="stations")
    start = time.process_time()
    result = sitekg.forecast(store, city, BRAND, None, target)
    summary = {row.method: row.r_squared for row in result.validation}
    print_summary(
        f"{city}, as `forecast` reports", summary | {"CPU seconds": time.process_time() - start}
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--splits", type=int, default=10, help="The number of random splits.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        for city in SYSTEMS:
            store = sitekg.Store(Path(directory) / city)
            run_system(store, arguments.data_directory, city, arguments.splits)


if __name__ == "__main__":
    main()
