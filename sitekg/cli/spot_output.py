"""The table of each ranked region's best spot."""

from typing import TYPE_CHECKING

from sitekg.cli.output import show_table

if TYPE_CHECKING:
    from kg_services.ranking.recommendation import RankingList


def show_best_spots(rankings: "RankingList") -> None:
    rows = [
        [
            *(ranking.brand, region.rank, region.region),
            *(
                (f"{spot.lat:.6f}, {spot.lon:.6f}", spot.site_score, spot.occupant)
                if (spot := region.spot)
                else ("no commercial location", None, None)
            ),
        ]
        for ranking in rankings
        for region in ranking.regions
    ]
    show_table(["brand", "rank", "region", "best_spot", "site_score", "occupant"], rows)
