import csv
import json

import SPARQLWrapper

import sitekg
from tests.support.processes import run_cli, run_server


def test_chicago_ranking_is_equal_in_cli_and_rest(store, data):
    options = ("--city", "chicago", "--store", store.path)
    run_cli("import", "opensiterec", data / "opensiterec", *options)
    printed = run_cli("recommend", "--brand", "Starbucks", "--format", "csv", *options).stdout
    tracts = [row["region_id"] for row in csv.DictReader(printed.splitlines())]
    assert len(set(tracts)) == 20
    with run_server(store) as client:
        served = client.get("/v1/cities/chicago/recommendations?brand=Starbucks").json()
        assert [region["region_id"] for region in served["regions"]] == tracts
        sparql = SPARQLWrapper.SPARQLWrapper2(str(client.base_url.join("/sparql")))
        sparql.setQuery(sitekg.example("competitors-by-region").query)
        assert "Peet's Coffee" in {row["competitor"].value for row in sparql.query().bindings}
    run_cli("remove", *options)
    assert json.loads(run_cli("cities", "--format", "json", "--store", store.path).stdout) == []
