"""Building and importing cities."""

from kg_build.build_report import BuildIssue as BuildIssue
from kg_build.build_report import BuildReport as BuildReport
from kg_build.build_report import BuildReportList as BuildReportList
from kg_services.ingestion import build as build
from kg_services.ingestion import build_all as build_all
from kg_services.ingestion import import_opensiterec as import_opensiterec
from kg_services.ingestion import import_sample as import_sample
