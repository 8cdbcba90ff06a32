"""The log-in and the printed report, in Firefox."""

import base64

import pytest

from tests.support.cities import make_city
from tests.support.firefox import FIREFOX, launch_firefox
from tests.support.printing import PDFTOTEXT, assert_report_pagination, read_pdf_pages
from tests.support.processes import run_server

pytestmark = pytest.mark.skipif(not FIREFOX, reason="needs Firefox on PATH")

PAPER_SIZES_CM = {"A4": {"width": 21, "height": 29.7}, "Letter": {"width": 21.59, "height": 27.94}}
UPLOAD_SCRIPT = """import("/static/upload_client.js")
    .then((client) => client.uploadFiles([new File(["a"], "a.csv")], () => {}, new AbortController().signal))
    .then((upload) => upload.name)"""
# Long street names make each row of the summary wrap like this.
WRAP_SCRIPT = """document.querySelectorAll(".summary td strong")
    .forEach((name) => name.after(", Adam Clayton Powell Junior Boulevard".repeat(3)))"""


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with launch_firefox(tmp_path_factory.mktemp("firefox")) as tab:
        yield tab


def test_login_explains_a_wrong_token_and_one_right_token_serves_reads_and_writes(tab, store):
    store.put_city(make_city([("A", 0), ("A", 1), ("B", 1)]))
    with run_server(store, "--allow-writes", SITEKG_TOKEN="correct-token") as client:
        # This view has no map, which would need WebGL.
        url = client.base_url.copy_with(params={"tab": "statistics"})
        tab.passwords = ["wrong-token"]
        tab.open_url(url)
        assert tab.wait_for_text("h1") == "This server needs its token"
        tab.passwords, tab.prompt_count = ["correct-token"], 0
        tab.open_url(url)
        assert tab.wait_for_text("[data-view=statistics] h2") == "Sites by category"
        assert tab.evaluate_script(UPLOAD_SCRIPT) == "a.csv"
        assert tab.prompt_count == 1


@pytest.mark.skipif(not PDFTOTEXT, reason="needs Poppler's pdftotext on PATH")
@pytest.mark.parametrize("paper_format", PAPER_SIZES_CM)
def test_report_with_long_names_prints_summary_on_page_one(tab, report_url, paper_format):
    tab.open_url(report_url)
    tab.evaluate_script(WRAP_SCRIPT)
    headings = tab.evaluate_script(
        "[...document.querySelectorAll('h2, h3')].map((heading) => heading.innerText).join('\\n')"
    )
    response = tab.run_command(
        "browsingContext.print", context=tab.context, page=PAPER_SIZES_CM[paper_format]
    )
    pages = read_pdf_pages(base64.b64decode(response["data"]))
    assert_report_pagination(pages, headings.splitlines())
    assert "Sources" in pages[-1]
