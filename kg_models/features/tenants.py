"""The categories that are never cited as co-tenants."""

import numpy as np

from kg_core.array_types import BoolArray
from kg_models.features.static_features import StaticFeatures

NON_TENANT_CATEGORIES = (
    *("sporting_equipment_rental", "vehicle_charging_station", "vehicle_parking", "taxi_stand"),
    *("atm", "miscellaneous_financial_service_machine", "vending_machine"),
    *("parcel_locker", "post_box", "public_telephone"),
    *("fountain", "information_point", "shelter", "toilet", "waste_and_recycling"),
    *("school", "other_place"),
)
"""Bike docks, machines, street furniture and schools: none is a neighbour that a retailer seeks."""


def compute_tenant_mask(static: StaticFeatures) -> BoolArray:
    """Return the (categories,) mask of those that are not in `NON_TENANT_CATEGORIES`."""
    return ~np.isin(static.category_ids, NON_TENANT_CATEGORIES)
