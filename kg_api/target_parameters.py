"""The parameters that select what is ranked: the city, the brand or concept, and the model."""

from typing import Annotated

from fastapi import Depends

from kg_api.dependencies import AsOf, Brand, Category, City, Competitors, Like, Model
from kg_services.ranking.request import RankingRequest


async def _build_target_request(
    city: City,
    brand: Brand = None,
    category: Category = None,
    like: Like = None,
    model: Model = None,
    as_of: AsOf = None,
    competitor: Competitors = None,
) -> RankingRequest:
    return RankingRequest(city, brand, category, like, model, as_of, competitors=competitor or ())


TargetRequest = Annotated[RankingRequest, Depends(_build_target_request)]
"""A request without constraints. A route adds its own parameters with `dataclasses.replace`."""
