"""What each relation adds to a link prediction model, on validation without the released test rows.

python -m benchmarks.relation_ablation STORE CITY[,CITY...] MODEL [DEVICE] [WORKERS]
"""

import sys

import sitekg
from benchmarks.tune import Trial, build_splits, iter_trials
from kg_core.city import City
from kg_models.link_prediction.path_ranker import PATH_RELATIONS
from kg_models.registry import get_default_settings

VARIANTS = {
    "`hasSiteIn` alone": [],
    **{f"With `{relation}`": [relation] for relation in PATH_RELATIONS},
    "With all five": list(PATH_RELATIONS),
}


def print_ablation(cities: dict[str, City], model: str, device: str, worker_count: int) -> None:
    """Print a table of validation recall plus nDCG."""
    trials = [
        Trial(model, name, get_default_settings(model, city) | {"relations": relations})
        for name, city in cities.items()
        for relations in VARIANTS.values()
    ]
    splits = {name: build_splits(city) for name, city in cities.items()}
    objectives = {
        (trial.city, *trial.settings["relations"]): trial.objective
        for trial in iter_trials(splits, trials, 0, device, worker_count)
    }
    print(f"| Graph | {' | '.join(cities)} |\n|---|" + "--:|" * len(cities))
    for title, relations in VARIANTS.items():
        cells = (f"{objectives[name, *relations]:.3f}" for name in cities)
        print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    store_path, city_names, model, *options = sys.argv[1:]
    snapshot = sitekg.Store(store_path).get_snapshot()
    print_ablation(
        {name: snapshot.read_city(name) for name in city_names.split(",")},
        model,
        options[0] if options else "cpu",
        int(options[1]) if options[1:] else 1,
    )
