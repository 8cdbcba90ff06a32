"""The user's store lists and region data."""

from kg_services.region_data import add_region_data as add_region_data
from kg_services.user_data import DatasetSummary as DatasetSummary
from kg_services.user_data import add_stores as add_stores
