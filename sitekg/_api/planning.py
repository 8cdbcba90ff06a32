"""Expansion plans and candidate sites."""

from kg_services.ranking.expansion_plan import Cannibalization as Cannibalization
from kg_services.ranking.expansion_plan import Plan as Plan
from kg_services.ranking.expansion_plan import PlannedStore as PlannedStore
from kg_services.ranking.expansion_plan import plan as plan
from kg_services.ranking.site_scores import Candidate as Candidate
from kg_services.ranking.site_scores import SiteRanking as SiteRanking
from kg_services.ranking.site_scores import score_sites as score_sites
