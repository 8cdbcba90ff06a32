"""Coordinates and geometries from text, and their transformation to WGS 84."""

import re
import warnings

import numpy as np
import polars as pl
import pyproj
import shapely

from kg_core.array_types import GeometryArray
from kg_core.errors import InputError

_NUMBER = r"\d+(?:[.,]\d+)?"
_SEXAGESIMAL = (
    rf"^(?<degrees>\d{{1,3}})\s*[°D度:\s]\s*(?<minutes>{_NUMBER})\s*"
    rf"(?:['M分:\s]\s*(?:(?<seconds>{_NUMBER})\s*(?:\"|''|秒)?)?)?$"
)
_HEMISPHERE_WORDS = {
    **dict.fromkeys(("北緯", "北纬"), "N"),
    **dict.fromkeys(("南緯", "南纬"), "S"),
    **dict.fromkeys(("東経", "东经", "東經"), "E"),
    **dict.fromkeys(("西経", "西经", "西經"), "W"),
}
_SYMBOLS = {
    "º": "°",
    "˚": "°",
    "′": "'",
    "’": "'",
    "´": "'",
    "″": '"',
    "”": '"',
    "−": "-",
    "–": "-",
}
_PAIR_PATTERNS = (
    r"^([^;]+);([^;]+)$",
    r"^([^,]+),([^,]+)$",
    r"^([^/|]+)[/|]([^/|]+)$",
    r"^(.+?[NSEW])[\s,]+(.+[NSEW])$",
    r"^([NSEW].+?)[\s,]+([NSEW].+)$",
    r"^(\S+?),?\s+(\S+)$",
)
_SRID_PREFIX = re.compile(r"^SRID=(\d{1,9});", re.IGNORECASE)
_HEX_WKB = re.compile(r"(?:\\x|0x)?(0[01](?:[0-9a-fA-F]{2}){8,})")


def parse_coordinates(text: pl.Series, hemispheres: str = "NSEW") -> pl.DataFrame:
    """Parse decimal or sexagesimal coordinates, with either decimal mark.

    Return `value`, null where invalid, and `resolution`, the unit of the last digit. A hemisphere
    letter must be one of `hemispheres`; S and W make the value negative.
    """
    cell, magnitude = pl.col("cell"), pl.col("magnitude")
    parts = pl.col("parts").struct
    frame = (
        pl.DataFrame({"cell": _normalize_symbols(text)})
        .with_columns(cell.str.replace(r"^\((.+)\)$|^([\d.,]+)-$", "-$1$2"))
        .with_columns(
            is_negative=cell.str.contains(r"^[NE]?\s*-|^[SW]|[SW]$"),
            magnitude=cell.str.replace(rf"^[{hemispheres}]\s*|\s*[{hemispheres}]$", "")
            .str.replace(r"^[-+]\s*", "")
            .str.replace(r"\s*[°度]$", ""),
        )
        .with_columns(parts=magnitude.str.extract_groups(_SEXAGESIMAL))
    )

    def parse_number(digits: pl.Expr) -> pl.Expr:
        return digits.str.replace(",", ".").cast(pl.Float64, strict=False)

    def get_resolution(digits: pl.Expr) -> pl.Expr:
        decimals = digits.str.extract(r"[.,](\d+)").str.len_chars().fill_null(0).cast(pl.Float64)
        exponent = digits.str.extract(r"E([-+]?\d{1,3})$").cast(pl.Float64).fill_null(0)
        return pl.lit(10.0).pow(exponent - decimals)

    degrees, minutes, seconds = (parts.field(name) for name in ("degrees", "minutes", "seconds"))
    minute_value, second_value = parse_number(minutes), parse_number(seconds).fill_null(0)
    value = pl.coalesce(
        pl.when(magnitude.str.contains(r"^[\d.,]")).then(parse_number(magnitude)),
        pl.when(minute_value < 60, second_value <= 60).then(
            parse_number(degrees) + minute_value / 60 + second_value / 3600
        ),
    )
    return frame.select(
        value=pl.when(value.is_finite()).then(pl.when("is_negative").then(-value).otherwise(value)),
        resolution=pl.when(seconds.is_not_null())
        .then(get_resolution(seconds) / 3600)
        .when(minutes.is_not_null())
        .then(get_resolution(minutes) / 60)
        .otherwise(get_resolution(magnitude)),
    )


def split_coordinate_pairs(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Split cells such as "(41.88, -87.64)" in two. A pair may follow an address, in parentheses."""
    cells = _normalize_symbols(text)
    cell = pl.first()
    pair = pl.coalesce(cell.str.extract(r"[(\[]([^()\[\]]+)[)\]]$"), cell).str.strip_chars()
    halves = cells.to_frame().select(
        pl.coalesce(pair.str.extract(pattern, group) for pattern in _PAIR_PATTERNS).alias(
            str(group)
        )
        for group in (1, 2)
    )
    return halves["1"], halves["2"]


def parse_geometries(source_name: str, text: pl.Series) -> tuple[GeometryArray, str | None]:
    """Parse WKT, EWKT, hex WKB or GeoJSON cells, None where invalid, and return any declared CRS."""
    shapes = np.full(len(text), None, dtype=object)
    srids = set()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Non-finite coordinates warn; callers reject them.
        for index, cell in enumerate(text.str.strip_chars()):
            if not cell:
                continue
            if prefix := _SRID_PREFIX.match(cell):
                srids.add(int(prefix[1]))
                cell = cell[prefix.end() :]
            try:
                if wkb := _HEX_WKB.fullmatch(cell):
                    shapes[index] = shapely.from_wkb(wkb[1], on_invalid="fix")
                elif cell.startswith("{"):
                    shapes[index] = shapely.from_geojson(cell, on_invalid="ignore")
                elif cell[:1].isalpha():
                    shapes[index] = shapely.from_wkt(cell, on_invalid="fix")
            except (NotImplementedError, shapely.errors.ShapelyError):
                continue  # Curved geometry types are unsupported, and count as invalid.
    srids = {srid for srid in srids | set(shapely.get_srid(shapes).tolist()) if srid > 0}
    if len(srids) > 1:
        raise InputError(f"{source_name} mixes the SRIDs {sorted(srids)}. Export it in one CRS.")
    return shapes, f"EPSG:{srids.pop()}" if srids else None


def resolve_crs(
    source_name: str, declared: str | None, requested: str | None, is_in_degree_range: bool
) -> pyproj.CRS:
    """Return the CRS of a file's coordinates: the `declared` one, else `requested`, else WGS 84."""
    requested_crs = _parse_crs(source_name, requested) if requested else None
    crs = _parse_crs(source_name, declared) if declared else None
    # GDAL reports WGS 84 for any GeoJSON file that declares nothing, whatever its coordinates.
    if crs is not None and (is_in_degree_range or not crs.is_geographic):
        return crs
    if requested_crs is not None and requested_crs.is_geographic == is_in_degree_range:
        return requested_crs
    if is_in_degree_range:
        return pyproj.CRS("OGC:CRS84")
    raise InputError(
        f"The coordinates in {source_name} are not degrees of longitude and latitude, and no "
        "projected CRS is declared. Name it with --crs, such as EPSG:3435, or keep a Shapefile's "
        ".prj file with it."
    )


def transform_to_wgs84(source_name: str, shapes: GeometryArray, crs: pyproj.CRS) -> GeometryArray:
    if crs.equals("OGC:CRS84", ignore_axis_order=True):
        return shapes
    try:
        transformer = pyproj.Transformer.from_crs(crs, "OGC:CRS84", always_xy=True)
        return np.asarray(shapely.transform(shapes, transformer.transform, interleaved=False))
    except (pyproj.exceptions.ProjError, shapely.errors.ShapelyError):
        raise InputError(
            f"The coordinates in {source_name} cannot be transformed from {crs.name!r} to WGS 84. "
            "Check the file's CRS, or --crs."
        ) from None


def _parse_crs(source_name: str, code: str) -> pyproj.CRS:
    try:
        return pyproj.CRS(code)
    except pyproj.exceptions.ProjError:
        raise InputError(
            f"{str(code)[:60]!r} is not a known coordinate system for {source_name}. "
            "Give one with --crs, such as EPSG:3435."
        ) from None


def _normalize_symbols(text: pl.Series) -> pl.Series:
    # NFKC would turn the ordinal indicator, a common substitute for the degree sign, into "o".
    plain = text.cast(pl.String).str.replace_many(_SYMBOLS | _HEMISPHERE_WORDS)
    # A leading apostrophe is a spreadsheet's text marker.
    return plain.str.normalize("NFKC").str.to_uppercase().str.strip_chars().str.strip_prefix("'")
