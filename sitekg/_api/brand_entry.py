"""Entrants."""

from kg_services.analyses.brand_entry import Entrant as Entrant
from kg_services.analyses.brand_entry import EntryForecast as EntryForecast
from kg_services.analyses.brand_entry import entrants as entrants
