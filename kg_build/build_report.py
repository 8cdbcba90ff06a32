"""A build's or an import's counts, and each record that it skipped, repaired or merged."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from kg_core.tabular import TabularResult

MAX_LISTED_SUBJECTS = 3

Action = Literal["skipped", "repaired", "merged", "unplaced", "capped", "missing"]


@dataclass
class BuildIssue:
    """All the subjects that have one action and one reason."""

    action: Action
    reason: str
    subjects: list[str]

    def describe_subjects(self) -> str:
        """Return the action, the number of subjects, the reason and the first few subjects."""
        subjects = ", ".join(self.subjects[:MAX_LISTED_SUBJECTS])
        ellipsis = ", ..." if len(self.subjects) > MAX_LISTED_SUBJECTS else ""
        action = f"{self.action.capitalize()} ({len(self.subjects):,})"
        return f"{action}: {self.reason}: {subjects}{ellipsis}"


@dataclass
class BuildReport(TabularResult):
    """As a table, it has one row per count.

    `date` is the date of the build, and `data_dates` has the date of each source that states one.
    `licence` is the URL of the licence that applies to the whole graph.
    """

    city: str = ""
    date: str = ""
    credit: str = ""
    counts: dict[str, int] = field(default_factory=dict)
    sites_by_method: dict[str, int] = field(default_factory=dict)
    brands_by_method: dict[str, int] = field(default_factory=dict)
    notes: list[BuildIssue] = field(default_factory=list)
    data_dates: dict[str, str] = field(default_factory=dict)
    licence: str | None = None

    def add_issue(self, action: Action, reason: str, subjects: Iterable[str]) -> None:
        """Append `subjects`, if there are any, to the issue with this `action` and `reason`."""
        subject_list = list(subjects)
        for issue in self.notes:
            if (issue.action, issue.reason) == (action, reason):
                issue.subjects += subject_list
                return
        if subject_list:
            self.notes.append(BuildIssue(action, reason, subject_list))

    def describe_skipped(self) -> str:
        """Return one line per reason for skipping, to append to an error message."""
        skipped = (issue for issue in self.notes if issue.action == "skipped")
        return "".join(f"\n{issue.describe_subjects()}" for issue in skipped)

    def list_columns(self) -> Sequence[str]:
        return ["item", "count"]

    def to_rows(self) -> list[dict[str, Any]]:
        counts = dict(self.counts)
        for method, site_count in self.sites_by_method.items():
            counts[f"sites matched by {method}"] = site_count
            counts[f"brands matched by {method}"] = self.brands_by_method[method]
        return [{"item": item, "count": count} for item, count in counts.items()]


class BuildReportList(list[BuildReport], TabularResult):
    """As a table, it has one row per build."""

    def list_columns(self) -> Sequence[str]:
        return ["city", "date", "pois", "sites", "brands", "regions", "data_date"]

    def to_rows(self) -> list[dict[str, Any]]:
        return [
            vars(report)
            | report.counts
            | {"data_date": max(report.data_dates.values(), default=None)}
            for report in self
        ]
