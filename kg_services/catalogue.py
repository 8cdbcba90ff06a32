"""Paginated lists of a city's brands and regions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Generic, TypeVar

from kg_core.errors import InputError
from kg_core.names import MAX_NAME_LENGTH
from kg_core.tabular import LazyAttachment, TabularResult, list_field_names
from kg_services.city_context import BrandSummary, RegionSummary, get_city_context
from kg_services.store import Store

T = TypeVar("T")


@dataclass(frozen=True)
class Page(LazyAttachment, TabularResult, Generic[T]):
    """`items` are those from `offset` on, of `total` in all."""

    total: int
    offset: int
    items: list[T]

    def list_columns(self) -> Sequence[str]:
        return list_field_names(type(self.items[0]) if self.items else self._get_attachment())

    def to_rows(self) -> list[dict[str, Any]]:
        return [dict(vars(item)) for item in self.items]


def build_page(item_type: type[T], items: Sequence[T], offset: int, limit: int | None) -> Page[T]:
    if offset < 0:
        raise InputError(f"`offset` must be 0 or more, got {offset}.")
    if limit is not None and limit < 1:
        raise InputError(f"`limit` must be 1 or more, got {limit}.")
    page = Page(len(items), offset, list(items[offset : offset + limit if limit else None]))
    return page._attach_factory(lambda: item_type)


def brands(
    store: Store,
    city: str,
    search: str | None = None,
    offset: int = 0,
    limit: int | None = None,
    *,
    as_of: date | None = None,
) -> Page[BrandSummary]:
    """Return a city's brands, largest first, or those whose names best match `search`."""
    context = get_city_context(store.get_snapshot(), city, as_of)
    rows = (
        context.brand_names.search_names(search[:MAX_NAME_LENGTH])
        if search
        else context.brand_rows_by_size
    )
    return build_page(BrandSummary, [context.brands[row] for row in rows], offset, limit)


def regions(
    store: Store, city: str, offset: int = 0, limit: int | None = None, *, as_of: date | None = None
) -> Page[RegionSummary]:
    """Return a city's regions, ordered by id."""
    context = get_city_context(store.get_snapshot(), city, as_of)
    return build_page(RegionSummary, context.regions, offset, limit)
