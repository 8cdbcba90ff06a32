"""Training a city's models, and loading the one that answers a request."""

import logging
import threading
import time
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from weakref import WeakKeyDictionary

from kg_core.city import City
from kg_core.errors import ModelError, NotFoundError, StoreError
from kg_models.base import Ranker, Settings
from kg_models.boosted.ranker import Boosted
from kg_models.checkpoint import Checkpoint, read_training_options, save_model
from kg_models.features.city_features import (
    FEATURE_CACHE_FILE,
    CityFeatures,
    compute_city_features,
    deserialize_features,
    serialize_features,
)
from kg_models.registry import (
    DEFAULT_MODEL,
    FALLBACK_MODEL,
    PRETRAINED_MODELS,
    find_model,
    fit_ranker,
    get_ranker_class,
)
from kg_services.city_context import CityContext, get_city_context
from kg_services.store import Store
from kg_store.manifest import Build, SavedModel
from kg_store.snapshot import Snapshot

log = logging.getLogger("sitekg")


@dataclass(frozen=True)
class TrainingSummary:
    """The fields after `caveat` are None, or empty, for any model but the default.

    `tuned` is true if tuning lowered the validation loss, and so was kept. Each of the city's
    measures is in `used_measures` if it helped on validation, and else in `unused_measures`.
    """

    city: str
    model: str
    seed: int
    seconds: float
    caveat: str | None
    tuned: bool | None = None
    pretrained_loss: float | None = None
    tuned_loss: float | None = None
    used_measures: list[str] = field(default_factory=list)
    unused_measures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class LoadedModel:
    """A ranker applied to the current build. `stale` is true if it was trained on another graph."""

    name: str
    ranker: Ranker
    context: CityContext
    stale: bool = False
    note: str | None = None


@dataclass(frozen=True)
class _CachedModel:
    """Cached while the store has the model. A ranker is released earlier, with its build."""

    checkpoint: Checkpoint
    rankers: WeakKeyDictionary[CityContext, Ranker] = field(default_factory=WeakKeyDictionary)
    lock: threading.Lock = field(default_factory=threading.Lock)


def train(
    store: Store,
    city: str,
    model: str | None = None,
    seed: int | None = None,
    as_of: date | None = None,
    settings: Settings | None = None,
    device: str = "cpu",
) -> TrainingSummary:
    """Train a model on a city's graph and save it in the store.

    Without `seed` and `settings`, the default model keeps those that it was last trained with.
    """
    start_time = time.perf_counter()
    name = find_model(model)
    snapshot = store.get_snapshot()
    city = snapshot.find_city(city)
    build = snapshot.get_build(city, as_of)
    tables = snapshot.read_city(city, as_of)
    entry = snapshot.manifest.cities[city]
    key = entry.get_model_key(name, build)
    if seed is None and not settings and name == DEFAULT_MODEL and key in entry.models:
        seed, settings = read_training_options(store.path / entry.models[key].directory)
    seed = seed or 0
    ranker = fit_ranker(name, tables, seed, settings, device)
    recommendations = b""
    if build == entry.newest:
        from kg_services.ranking.stored_recommendations import serialize_top_regions

        context = get_city_context(snapshot, city, as_of)
        recommendations = serialize_top_regions(LoadedModel(name, ranker, context))
    write_model = partial(save_model, name, seed, settings or {}, ranker, tables)
    store.put_model(city, key, build.digest, write_model, recommendations)
    if isinstance(ranker, Boosted):
        snapshot.write_cached_file(
            build, FEATURE_CACHE_FILE, serialize_features(ranker.city_features)
        )
    seconds = round(time.perf_counter() - start_time, 2)
    summary = TrainingSummary(city, name, seed, seconds, ranker.caveat)
    if not isinstance(ranker, Boosted) or not (tuning := ranker.tuning):
        return summary
    return replace(
        summary,
        tuned=tuning.is_tuned,
        pretrained_loss=tuning.pretrained_loss and round(tuning.pretrained_loss, 4),
        tuned_loss=tuning.tuned_loss and round(tuning.tuned_loss, 4),
        used_measures=ranker.measure_names,
        unused_measures=sorted(set(tables.measures["name"]) - set(ranker.measure_names)),
    )


def open_model(
    store: Store, city: str, model: str | None, as_of: date | None = None
) -> LoadedModel:
    """Load a model for the current build.

    The default model is never trained here: it has its saved weights, or else the pretrained
    ones. A writable store trains any other model that is missing or outdated.
    """
    name = find_model(model)
    snapshot = store.get_snapshot()
    city = snapshot.find_city(city)
    if name == FALLBACK_MODEL:
        return load_fallback_model(snapshot, city, as_of)
    entry, build = snapshot.manifest.cities[city], snapshot.get_build(city, as_of)
    saved = entry.models.get(entry.get_model_key(name, build))
    is_current = saved is not None and saved.graph == build.digest
    if name in PRETRAINED_MODELS and not (saved and name == DEFAULT_MODEL):
        pretrained = load_pretrained_ranker(snapshot, city, build, store.writable)
        context = get_city_context(snapshot, city, as_of)
        note = None
        if name == DEFAULT_MODEL and context.city.measures.height:
            note = f"Region data affects no score until `sitekg train --city {city}` validates it."
        return LoadedModel(name, pretrained, context, note=note)
    if store.writable and not is_current and name != DEFAULT_MODEL:
        log.info("Training %s for %s, which has no such model of its current graph.", name, city)
        seed, settings = read_training_options(store.path / saved.directory) if saved else (0, {})
        train(store, city, name, seed, as_of, settings)
        return open_model(store, city, name, as_of)
    remedy = f"Run `sitekg train --city {city} --model {name}`."
    if not saved:
        raise NotFoundError(f"{city} has no trained {name} model. {remedy}")
    context = get_city_context(snapshot, city, as_of)
    ranker = _load_saved_ranker(snapshot, saved, name, build, context, store.writable)
    note = ranker.caveat
    if not is_current:
        note = f"The graph has changed since training, and is ranked as it is now. {remedy}"
    elif _get_cached_model(snapshot, saved, city, name).checkpoint.needs_refit:
        note = f"An earlier sitekg trained this model, so the pretrained weights rank. {remedy}"
    return LoadedModel(name, ranker, context, not is_current, note)


def load_pretrained_ranker(
    snapshot: Snapshot, city: str, build: Build, writable: bool = False
) -> Boosted:
    """Return the build's ranker with the pretrained weights. `writable` permits caching features."""
    return snapshot.get_or_compute(
        build.directory,
        Boosted,
        lambda: Boosted(
            snapshot.read_build(city, build), load_city_features(snapshot, city, build, writable)
        ),
    )


def load_build_ranker(snapshot: Snapshot, city: str, build: Build, name: str, seed: int) -> Ranker:
    """Return a ranker that has seen no graph of the city but that of `build`. Nothing is saved."""
    tables = snapshot.read_build(city, build)
    if name not in PRETRAINED_MODELS:
        return fit_ranker(name, tables, seed)
    for key, saved in snapshot.manifest.cities[city].models.items():
        if key.partition("@")[0] == name == DEFAULT_MODEL and saved.graph == build.digest:
            return _get_cached_model(snapshot, saved, city, name).checkpoint.load_ranker(
                tables, lambda _: load_city_features(snapshot, city, build, writable=False)
            )
    return load_pretrained_ranker(snapshot, city, build)


def apply_model_to_city(
    store: Store, model: LoadedModel, city: City, as_of: date | None = None
) -> LoadedModel:
    """Apply the weights of `model` to `city`, such as its build without the user's data.

    `store` and `as_of` locate the checkpoint of a ranker that does not implement `transfer_to`.
    """
    if city is model.context.city:
        return model
    ranker = model.ranker.transfer_to(city)
    if ranker is None:
        snapshot = store.get_snapshot()
        entry = snapshot.manifest.cities[city.id]
        saved = entry.models[entry.get_model_key(model.name, snapshot.get_build(city.id, as_of))]
        ranker = Checkpoint(store.path / saved.directory, city.id, model.name).load_ranker(city)
    return replace(model, ranker=ranker, context=CityContext(city))


def load_fallback_model(
    snapshot: Snapshot, city: str, as_of: date | None, note: str | None = None
) -> LoadedModel:
    """Return popularity on the current graph, which needs no training."""
    context = get_city_context(snapshot, city, as_of)
    ranker = get_ranker_class(FALLBACK_MODEL).fit(context.city)
    return LoadedModel(FALLBACK_MODEL, ranker, context, note=note)


def prepare_store(store: Store) -> None:
    """Before serving, repair the index, cache features, and retrain each damaged model.

    An outdated model other than the default is retrained too.

    A city or model that cannot be prepared is logged, and does not block the others.
    """
    if not store.writable:
        return
    try:
        store.get_indexed_snapshot(thorough=True)
    except StoreError as error:
        log.warning("%s", error)
    for city, entry in store.get_snapshot().manifest.cities.items():
        for name in sorted({DEFAULT_MODEL, *(key for key in entry.models if "@" not in key)}):
            try:
                _prepare_model(store, city, name)
            except ModelError as error:
                log.warning("%s", error)
            except StoreError as error:
                log.warning("Skipping %s: %s", city, error)
                break


def _prepare_model(store: Store, city: str, name: str) -> None:
    try:
        open_model(store, city, name)
    except ModelError as error:
        entry = store.get_snapshot().manifest.cities[city]
        if not (saved := entry.models.get(name)) or saved.graph != entry.newest.digest:
            raise
        log.warning("%s Trying that now.", error)
        seed, settings = read_training_options(store.path / saved.directory)
        train(store, city, name, seed, settings=settings)


def _get_cached_model(snapshot: Snapshot, saved: SavedModel, city: str, name: str) -> _CachedModel:
    return snapshot.get_or_compute(
        saved.directory,
        _CachedModel,
        lambda: _CachedModel(Checkpoint(snapshot.root / saved.directory, city, name)),
    )


def _load_saved_ranker(
    snapshot: Snapshot,
    saved: SavedModel,
    name: str,
    build: Build,
    context: CityContext,
    writable: bool,
) -> Ranker:
    city = context.city.id
    cached = _get_cached_model(snapshot, saved, city, name)
    with cached.lock:
        if context not in cached.rankers:
            cached.rankers[context] = cached.checkpoint.load_ranker(
                context.city, lambda _: load_city_features(snapshot, city, build, writable)
            )
        return cached.rankers[context]


def load_city_features(snapshot: Snapshot, city: str, build: Build, writable: bool) -> CityFeatures:
    """Return the features of `build`: from memory, from its cache file, or from its tables."""

    def read_features() -> CityFeatures:
        data = snapshot.read_cached_file(build, FEATURE_CACHE_FILE)
        if data is None:
            data = serialize_features(compute_city_features(snapshot.read_build(city, build)))
            if writable:
                snapshot.write_cached_file(build, FEATURE_CACHE_FILE, data)
        return deserialize_features(data)

    return snapshot.get_or_compute(build.directory, CityFeatures, read_features)
