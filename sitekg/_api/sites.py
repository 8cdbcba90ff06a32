"""Best spots, and the results of the `premises` protocol."""

from kg_services.premises_benchmark import PremisesResult as PremisesResult
from kg_services.ranking.recommendation import Spot as Spot
