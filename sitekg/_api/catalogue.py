"""Lists of brands and regions."""

from kg_services.catalogue import Page as Page
from kg_services.catalogue import brands as brands
from kg_services.catalogue import regions as regions
from kg_services.city_context import BrandSummary as BrandSummary
from kg_services.city_context import RegionSummary as RegionSummary
