"""Checks on a printed report."""

import re
import shutil
import subprocess

PDFTOTEXT = shutil.which("pdftotext")
_SITE_HEADING = re.compile(r"^\s*\d\. Block", re.MULTILINE)


def read_pdf_pages(content):
    completed_process = subprocess.run(
        [PDFTOTEXT, "-layout", "-", "-"], input=content, capture_output=True, check=True
    )
    return completed_process.stdout.decode().split("\f")[:-1]


def assert_report_pagination(pages, headings):
    """Page one holds the whole summary, no page ends with a heading, and no site is split."""
    for text in ("Recommendation", "Served or ruled out", "How far to trust it", "area to visit"):
        assert text in " ".join(pages[0].split())
    for text in pages:
        assert text.strip().splitlines()[-1].strip() not in headings
        assert (
            text.count("of its demand comes")
            == text.count("10-minute walk:")
            == len(_SITE_HEADING.findall(text))
        )
