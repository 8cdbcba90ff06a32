"""Catchments."""

from kg_services.catchment import Catchment as Catchment
from kg_services.catchment import CatchmentList as CatchmentList
from kg_services.catchment import CatchmentStore as CatchmentStore
from kg_services.catchment import catchment as catchment
from kg_services.catchment import catchments as catchments
