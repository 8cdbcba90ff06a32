"""The parameters that every ranking use case shares, and their validation."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, NamedTuple

from kg_core.errors import InputError

if TYPE_CHECKING:
    from shapely import Geometry

MAX_COMPETITORS = 100

_CONDITION = re.compile(r"([^<>=]+)(<=|>=|<|>|==?)\s*([-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)\s*")


@dataclass(frozen=True)
class Limits:
    """Constraints that a region must all satisfy."""

    area: str | None = None
    """The name of a business area or district that holds the region's label point."""
    polygon: "str | Geometry | None" = None
    """WKT, GeoJSON or a Shapely geometry, in longitude and latitude, that holds its centre."""
    min_distance: float | None = None
    """Metres from the brand's own stores to the nearest edge of the region."""
    where: Sequence[str] = ()
    """Conditions on added region data, such as `income > 50000`."""


class Condition(NamedTuple):
    """One parsed entry of `Limits.where`."""

    text: str
    measure: str
    operator: str
    threshold: float


@dataclass(frozen=True)
class RankingRequest:
    """A validated request. Construction raises `InputError` before any city or model is loaded.

    The target is `brand`, a new concept in `category`, a new concept that is `like` a brand, or
    `all_brands`. With `category` or `like`, `brand` is only the concept's display name.
    """

    city: str
    brand: str | None = None
    category: str | None = None
    like: str | None = None
    model: str | None = None
    as_of: date | None = None
    limits: Limits = Limits()
    top: int = 20
    include_existing: bool = False
    all_brands: bool = False
    competitors: Sequence[str] = ()
    """The brands that compete with the target, in place of its narrow category."""
    polygon: "Geometry | None" = field(init=False, default=None)
    """`limits.polygon`, parsed."""
    conditions: tuple[Condition, ...] = field(init=False, default=())
    """`limits.where`, parsed."""

    def __post_init__(self) -> None:
        has_target = any(name is not None for name in (self.brand, self.category, self.like))
        if has_target == self.all_brands or None not in (self.category, self.like):
            raise InputError(
                "Give `brand`, or for a new concept either `category` or `like`; got "
                f"brand={self.brand!r:.80}, category={self.category!r:.80}, like={self.like!r:.80}."
            )
        validate_top(self.top)
        if isinstance(self.competitors, str):
            object.__setattr__(self, "competitors", [self.competitors])
        if len(self.competitors) > MAX_COMPETITORS:
            raise InputError(
                f"Give at most {MAX_COMPETITORS} `competitors`, got {len(self.competitors)}."
            )
        validate_metres("min_distance", self.limits.min_distance)
        where = [self.limits.where] if isinstance(self.limits.where, str) else self.limits.where
        object.__setattr__(self, "conditions", tuple(map(_parse_condition, where)))
        if self.limits.polygon is not None and self.limits.polygon != "":
            from kg_services.ranking.polygon import parse_polygon

            object.__setattr__(self, "polygon", parse_polygon(self.limits.polygon))


def validate_top(top: int) -> None:
    if top < 1:
        raise InputError(f"`top` must be 1 or more, got {top}.")


def validate_metres(parameter: str, metres: float | None) -> None:
    if metres is not None and not 0 <= metres < math.inf:
        raise InputError(
            f"`{parameter}` must be a finite number of metres, 0 or more, got {metres}."
        )


def _parse_condition(text: str) -> Condition:
    match = _CONDITION.fullmatch(text)
    if not match:
        raise InputError(f"`where` must be a condition like `income > 50000`, got {text[:80]!r}.")
    return Condition(text, match[1], match[2], float(match[3]))
