"""A mock of Wikidata's `wbgetentities`."""

import json
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.processes import run_mock_server

UNISSUED_ID = "Q99999999999"


def parse_requested_ids(path):
    return parse_qs(urlsplit(path).query)["ids"][0].split("|")


@contextmanager
def run_mock_wikidata(entities=(), first_responses=()):
    """Yield the list of requests. `first_responses` are sent first, and then `entities`."""
    queue = list(first_responses)
    by_id = {entity.get("redirects", {}).get("from", entity["id"]): entity for entity in entities}

    def build_response(path):
        ids = parse_requested_ids(path)
        if UNISSUED_ID in ids:
            return 200, {}, b'{"error": {"code": "no-such-entity"}}'
        body = {"entities": {key: by_id.get(key, {"id": key, "missing": ""}) for key in ids}}
        return queue.pop(0) if queue else (200, {}, json.dumps(body).encode())

    with run_mock_server(build_response) as (url, requests), pytest.MonkeyPatch.context() as patch:
        patch.setenv("SITEKG_WIKIDATA_URL", url)
        yield requests
