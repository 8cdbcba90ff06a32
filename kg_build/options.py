"""The options of a build."""

from dataclasses import dataclass
from datetime import date

from kg_build.brands.resolver import MATCHERS
from kg_build.regions.h3_grid import check_resolution
from kg_core.errors import InputError
from kg_core.io.paths import PathInput


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    """The options of `sitekg build`, under the same names. docs/build.md explains each."""

    osm: PathInput | None = None
    overture: PathInput | None = None
    min_confidence: float = 0.5
    regions: PathInput | None = None
    region_id: str | None = None
    region_name: str | None = None
    admin_level: int | None = None
    h3: int | None = None
    business_areas: PathInput | None = None
    area_id: str | None = None
    area_name: str | None = None
    area_level: int | None = None
    crs: str | None = None
    encoding: str | None = None
    layer: str | None = None
    area_layer: str | None = None
    brand_index: PathInput | None = None
    corrections: PathInput | None = None
    matcher: str = MATCHERS[0]
    country: str | None = None
    language: str = "en"
    offline: bool = False
    as_of: date | None = None

    def __post_init__(self) -> None:
        if sum(value is not None for value in (self.regions, self.admin_level, self.h3)) > 1:
            raise InputError("Give only one of --regions, --admin-level and --h3.")
        if self.business_areas is not None and self.area_level is not None:
            raise InputError("Give only one of --business-areas and --area-level.")
        if self.regions is None and (self.region_id or self.region_name or self.layer):
            raise InputError("--region-id, --region-name and --layer need --regions.")
        if self.business_areas is None and (self.area_id or self.area_name or self.area_layer):
            raise InputError("--area-id, --area-name and --area-layer need --business-areas.")
        if self.overture and not self.osm and {self.admin_level, self.area_level} != {None}:
            raise InputError("--admin-level and --area-level need --osm, which has the boundaries.")
        if not 0 <= self.min_confidence <= 1:
            raise InputError(f"--min-confidence must be from 0 to 1, got {self.min_confidence}.")
        if self.h3 is not None:
            check_resolution(self.h3)
        if self.as_of and self.as_of > date.today():
            raise InputError(f"--as-of is {self.as_of}, in the future. Give the extract's date.")
