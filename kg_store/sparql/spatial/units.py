"""Units of length and area, by their OGC and QUDT IRIs."""

from kg_core.errors import QueryError
from kg_store.rdf.namespaces import abbreviate_iri, expand_curie

_LENGTH_UNITS = {
    1.0: "uom:metre uom:meter unit:M",
    0.001: "unit:MilliM",
    0.01: "unit:CentiM",
    1000.0: "uom:kilometre uom:kilometer unit:KiloM",
    0.3048: "unit:FT",
    0.9144: "unit:YD",
    1609.344: "unit:MI",
    1852.0: "unit:MI_N",
}
_AREA_UNITS = {
    1.0: "uom:square_metre uom:square_meter unit:M2",
    1e4: "uom:hectare unit:HA",
    1e6: "uom:square_kilometre uom:square_kilometer unit:KiloM2",
    0.3048**2: "unit:FT2",
    4046.8564224: "unit:AC",
    1609.344**2: "unit:MI2",
}
_FACTORS = {
    quantity: {
        expand_curie(name): factor for factor, names in units.items() for name in names.split()
    }
    for quantity, units in (("length", _LENGTH_UNITS), ("area", _AREA_UNITS))
}


def get_unit_factor(iri: str, quantity: str = "length") -> float:
    """Return the metres, or for the quantity `area` the square metres, in the unit `iri`."""
    factors = _FACTORS[quantity]
    if iri not in factors:
        raise QueryError(
            f"{abbreviate_iri(iri[:200])} is not a supported unit of {quantity}. "
            f"Use one of {', '.join(map(abbreviate_iri, factors))}."
        )
    return factors[iri]
