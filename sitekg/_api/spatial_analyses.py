"""Commercial centres, and changes between builds."""

from kg_services.analyses.centres import Centre as Centre
from kg_services.analyses.centres import CentreQuality as CentreQuality
from kg_services.analyses.centres import Centres as Centres
from kg_services.analyses.centres import centres as centres
from kg_services.analyses.changes import Change as Change
from kg_services.analyses.changes import ChangeList as ChangeList
from kg_services.analyses.changes import changes as changes
