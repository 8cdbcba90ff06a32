"""Every JSON field, route and parameter of release 0.1.0 still exists."""

import json
from pathlib import Path

import pytest

from tests.compatibility.recording import record_answers

RELEASED = json.loads(Path(__file__).with_name("released_interface.json").read_text())


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    return record_answers(tmp_path_factory.mktemp("recording"))


def list_field_paths(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in list_field_paths(item, prefix)}
    if not isinstance(value, dict):
        return set()
    return {
        path
        for key, item in value.items()
        for path in {prefix + key, *list_field_paths(item, f"{prefix}{key}.")}
    }


def test_answers_keep_every_released_field(answers):
    missing = {
        name: set(paths.split()) - list_field_paths(answers[name])
        for name, paths in RELEASED["fields"].items()
    }
    assert {name: paths for name, paths in missing.items() if paths} == {}


def test_openapi_keeps_every_released_route_and_parameter(answers):
    for route, names in RELEASED["parameters"].items():
        method, path = route.split()
        parameters = answers["/openapi.json"]["paths"][path][method].get("parameters", [])
        assert set(names.split()) <= {parameter["name"] for parameter in parameters}, route
