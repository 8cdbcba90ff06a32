import numpy as np

from kg_services.analyses.brand_entry import forecast_entry


def test_entry_forecast_on_real_cities_exceeds_the_baseline_recall(real_store):
    evaluations = [
        forecast_entry(real_store.get_snapshot(), city)[1]
        for city in ("chicago", "nyc", "singapore", "tokyo")
    ]
    _, recall, baseline_recall = np.mean(evaluations, axis=0)
    assert recall > baseline_recall
