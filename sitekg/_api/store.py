"""The store and its listing."""

from kg_core.tabular import RecordList as RecordList
from kg_services.listing import CitySummary as CitySummary
from kg_services.listing import build_report as build_report
from kg_services.listing import cities as cities
from kg_services.store import Store as Store
