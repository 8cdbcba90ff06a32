"""The REST route for the example queries."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from kg_api.dependencies import ServedStore, reject_as_of
from kg_store.sparql.example_queries import Example, examples

router = APIRouter(
    prefix="/v1",
    tags=["SPARQL"],
    dependencies=[Depends(reject_as_of)],
)


@router.get("/examples", name="examples")
def list_examples(
    store: ServedStore,
    brand: str | None = None,
    city: Annotated[str | None, Query(description="Default: every city.")] = None,
) -> list[Example]:
    """The example SPARQL queries, bound to `brand` and `city` if they are given."""
    return examples(brand, store.get_snapshot().find_city(city) if city else None)
