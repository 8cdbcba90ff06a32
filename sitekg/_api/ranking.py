"""Rankings, explanations and maps for one brand."""

from kg_models.base import Reason as Reason
from kg_services.ranking.brand_map import BrandMap as BrandMap
from kg_services.ranking.brand_map import brand_map as brand_map
from kg_services.ranking.explanation import Explanation as Explanation
from kg_services.ranking.explanation import explain as explain
from kg_services.ranking.recommendation import RankedRegion as RankedRegion
from kg_services.ranking.recommendation import Ranking as Ranking
from kg_services.ranking.recommendation import RankingList as RankingList
from kg_services.ranking.recommendation import recommend as recommend
from kg_services.ranking.recommendation import recommend_all as recommend_all
from kg_services.ranking.recommendation import to_geojson as to_geojson
from kg_services.ranking.request import Limits as Limits
