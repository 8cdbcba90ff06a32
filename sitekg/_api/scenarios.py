"""Scenarios, and the Huff model's options."""

from kg_services.demand.settings import HuffOptions as HuffOptions
from kg_services.ranking.scenario import Scenario as Scenario
from kg_services.ranking.scenario import StoreChange as StoreChange
from kg_services.ranking.scenario import scenario as scenario
