"""Brand shares."""

from kg_services.analyses.brand_shares import BrandShare as BrandShare
from kg_services.analyses.brand_shares import brand_shares as brand_shares
