"""Every ranker by name, with its default settings."""

import os
import tomllib
from functools import cache
from importlib.resources import files
from pkgutil import resolve_name
from typing import Any

from kg_core.city import City
from kg_core.errors import InputError, ModelError
from kg_core.io.downloads import get_cache_directory
from kg_core.names import NameIndex, normalize_name
from kg_models.base import Ranker, Settings
from kg_models.datasets import identify_dataset

DEFAULT_MODEL = "boosted"
PRETRAINED_MODEL = "pretrained"
PRETRAINED_MODELS = (DEFAULT_MODEL, PRETRAINED_MODEL)
"""The models that rank a city without training on it."""
FALLBACK_MODEL = "popularity"
EMBEDDING_PREFIX = "kge:"

CORE = {
    "popularity": "kg_models.popularity:Popularity",
    "category-popularity": "kg_models.popularity:CategoryPopularity",
    "repeat-popularity": "kg_models.baselines.repeat_popularity:RepeatPopularity",
    "boosted": "kg_models.boosted.ranker:Boosted",
    "pretrained": "kg_models.boosted.ranker:Pretrained",
}
BASELINES = {
    "lr": "kg_models.baselines.classical:LR",
    "gbdt": "kg_models.baselines.classical:GBDT",
    "svc": "kg_models.baselines.classical:SVC",
    "ranknet": "kg_models.baselines.neural.ranknet:RankNet",
    "mf-bpr": "kg_models.baselines.neural.mf_bpr:MFBPR",
    "neumf": "kg_models.baselines.neural.neumf:NeuMF",
    "fism": "kg_models.baselines.neural.fism:FISM",
    "nais": "kg_models.baselines.neural.nais:NAIS",
    "dnn": "kg_models.baselines.neural.dnn:DNN",
    "wide-deep": "kg_models.baselines.neural.wide_deep:WideDeep",
    "deepfm": "kg_models.baselines.neural.deepfm:DeepFM",
    "xdeepfm": "kg_models.baselines.neural.xdeepfm:XDeepFM",
    "gc-mc": "kg_models.baselines.neural.gc_mc:GCMC",
    "graphrec": "kg_models.baselines.neural.graphrec:GraphRec",
    "ngcf": "kg_models.baselines.neural.ngcf:NGCF",
    "lightgcn": "kg_models.baselines.neural.lightgcn:LightGCN",
}
_LINK_PREDICTION = "kg_models.link_prediction.pykeen_model:LinkPrediction"
EMBEDDINGS = {
    EMBEDDING_PREFIX + name: _LINK_PREDICTION
    for name in ("transe", "distmult", "complex", "rotate", "tucker", "compgcn", "rgcn")
}
EMBEDDINGS["kge:nbfnet"] = "kg_models.link_prediction.nbfnet_training:TrainablePathRanker"
SERVING_CLASSES = CORE | {"kge:nbfnet": "kg_models.link_prediction.path_ranker:PathRanker"}
"""The models whose weights have no brand or region rows, with the class that restores each."""
RANKERS = CORE | BASELINES | EMBEDDINGS

_EXTRA_PACKAGES = ("torch", "pykeen", "sklearn")


def find_model(name: str | None) -> str:
    """Return the model that `name` matches, or the default. Training validates a PyKEEN name."""
    if name and name.strip().lower().startswith(EMBEDDING_PREFIX):
        return EMBEDDING_PREFIX + normalize_name(name.partition(":")[2])[:100]
    names = list(RANKERS)
    return names[NameIndex("model", names).find_index(name)] if name else DEFAULT_MODEL


def get_ranker_class(name: str) -> type[Ranker]:
    """Return the class that trains a model."""
    if name.startswith(EMBEDDING_PREFIX):
        # PyKEEN creates directories in the user's home on import.
        os.environ.setdefault("PYSTOW_HOME", str(get_cache_directory() / "pystow"))
    try:
        ranker_class: Any = resolve_name(RANKERS.get(name, _LINK_PREDICTION))
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _EXTRA_PACKAGES:
            raise
        raise ModelError(
            f"Training {name} needs {error.name}, from the `train` extra. In sitekg's directory, "
            "run `make install`, or `pip install '.[train]'`."
        ) from None
    if issubclass(ranker_class, Ranker):
        return ranker_class
    from kg_models.baselines.neural.ranker import Neural

    return Neural.of(ranker_class)


def get_serving_class(name: str) -> type[Ranker]:
    """Return the class that restores a saved model. It never needs an extra."""
    ranker_class: type[Ranker] = resolve_name(
        SERVING_CLASSES.get(name, "kg_models.baselines.stored:StoredRanker")
    )
    return ranker_class


def get_default_settings(name: str, city: City) -> dict[str, Any]:
    """Return the settings from `settings.toml`, with any that were tuned for this city."""
    settings: dict[str, Any] = {}
    if name.startswith(EMBEDDING_PREFIX):
        settings = _load_settings_file()["kge"] | {"embedding": name.removeprefix(EMBEDDING_PREFIX)}
    settings |= _load_settings_file().get(name, {})
    settings |= settings.get("datasets", {}).get(identify_dataset(city), {})
    return {key: value for key, value in settings.items() if key not in ("datasets", "grid")}


def get_tuning_grid(name: str) -> Settings:
    """Return the factors by which `--tune` multiplies each setting's default value."""
    family = _load_settings_file()["kge"] if name.startswith(EMBEDDING_PREFIX) else {}
    return dict((family | _load_settings_file().get(name, {})).get("grid", {}))


@cache
def _load_settings_file() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files("kg_models").joinpath("settings.toml").read_text(encoding="utf-8"))


def get_untuned_model(name: str) -> str:
    """Return the model that ranks as `name` does before `train`: itself, unless it is the default."""
    return PRETRAINED_MODEL if name == DEFAULT_MODEL else name


def validate_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise InputError(f"The seed must be from 0 to {2**31 - 1}, got {seed}.")


def fit_ranker(
    name: str, city: City, seed: int = 0, settings: Settings | None = None, device: str = "cpu"
) -> Ranker:
    """Fit the model `name` with its default settings, overridden by `settings`."""
    validate_seed(seed)
    ranker_class = get_ranker_class(name)
    merged_settings = get_default_settings(name, city) | dict(settings or {})
    try:
        return ranker_class.fit(
            city, seed, merged_settings | ({"device": device} if ranker_class.uses_device else {})
        )
    except ModelError as error:
        raise ModelError(f"Cannot train {name}: {error}") from None
