"""The interface of a ranker."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from annotated_types import Interval
from numpy.typing import NDArray

from kg_core.array_types import FloatArray, IntArray
from kg_core.city import City
from kg_core.errors import InputError

Arrays = Mapping[str, NDArray[Any]]
Settings = Mapping[str, Any]

T = TypeVar("T")

Count = Annotated[int, Interval(ge=1, le=1_000_000)]
Width = Annotated[int, Interval(ge=2, le=4096)]
Amount = Annotated[float, Interval(ge=0, le=1e6)]
Share = Annotated[float, Interval(ge=0, lt=1)]


def parse_settings(config_class: type[T], settings: Settings | None) -> T:
    """Validate `settings` against the fields of the dataclass `config_class`, and return it."""
    from pydantic import TypeAdapter, ValidationError

    field_names = list(getattr(config_class, "__dataclass_fields__", ()))
    for name in settings or ():
        if name not in field_names:
            raise InputError(
                f"There is no setting {name!r}. This model has: {', '.join(field_names)}."
            )
    try:
        return TypeAdapter(config_class).validate_python(dict(settings or {}))
    except ValidationError as error:
        first_error = error.errors()[0]
        raise InputError(
            f"The setting {first_error['loc'][0]} is wrong: "
            f"{first_error['msg']}, got {first_error['input']!r}."
        ) from None


def find_key_indices(keys: Iterable[T], known_keys: Iterable[T]) -> IntArray:
    """Return the index of each of `keys` in `known_keys`, or -1."""
    indices = {key: index for index, key in enumerate(known_keys)}
    return np.array([indices.get(key, -1) for key in keys], np.int64)


@dataclass(frozen=True)
class Reason:
    """One part of a region's score. `factor` is what it multiplies the score by."""

    topic: str
    factor: float
    text: str


@dataclass(frozen=True)
class RankingTarget:
    """The brand or concept to rank regions for. `brand` and `category` are table rows.

    Without a `brand` it is a new concept in the narrow `category`. If `is_lookalike`, it is a new
    concept that has the brand's preferences and none of its sites. `competitors` are brand rows:
    if there are any, their sites are the target's competitors, instead of its narrow category.
    """

    brand: int | None
    category: int
    is_lookalike: bool = False
    competitors: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class RegionScores:
    """(regions,) scores for one target."""

    scores: FloatArray

    def get_reasons(self, regions: IntArray, every: bool = False) -> list[list[Reason]]:
        """Return each region's top three reasons for and top one against, or all if `every`."""
        return [[] for _ in regions]


class Ranker(ABC):
    """Scores every region of one city for its brands. Brands and regions are table rows."""

    score_meaning = "Higher is better. Scores compare regions for one brand, and have no unit."
    """One sentence for the user that defines a score."""

    uses_device = False
    """Whether `fit` takes a torch device as the setting `device`."""

    caveat: str | None = None
    """A warning for the user about this fitted ranker."""

    @classmethod
    @abstractmethod
    def fit(cls, city: City, seed: int = 0, settings: Settings | None = None) -> Self:
        """Train on `city`. The same city and seed give the same ranker."""

    @abstractmethod
    def score(self, brands: IntArray) -> FloatArray:
        """Return (brands, regions) finite scores. Higher is better."""

    def score_target(self, target: RankingTarget) -> RegionScores:
        """Return the scores of one brand or concept, with reasons if the ranker has any."""
        if target.brand is None or target.is_lookalike:
            raise InputError(
                "This model ranks only the brands that it was trained on. Use boosted."
            )
        return RegionScores(self.score(np.array([target.brand]))[0])

    def has_brand(self, brand: int) -> bool:
        """Whether it can score this brand row. A model with per-id factors lacks later brands."""
        return True

    def transfer_to(self, city: City) -> Self | None:
        """Apply the weights to another build of the city. Return None if that needs a refit."""
        return None

    def arrays(self) -> Arrays:
        """Return the weights for `restore`. Only a ranker that is saved implements the two."""
        raise NotImplementedError

    @classmethod
    def restore(cls, city: City, arrays: Arrays) -> Self:
        """Apply saved weights to `city`, which may be a later build than they were trained on."""
        raise NotImplementedError
