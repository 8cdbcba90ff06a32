"""The built distributions, installed outside the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PACKAGES = {"kg_api", "kg_build", "kg_core", "kg_models", "kg_services", "kg_store", "sitekg"}
TYPED_PROGRAM = """
import sitekg

reveal_type(sitekg.recommend)
ranking = sitekg.recommend(sitekg.Store("store"), "sampleton", "Blue Heron Coffee")
reveal_type(ranking)
reveal_type(ranking.regions[0].score)
"""

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI"), reason="installs from the package index: set CI=true"
)


def run_command(directory, *command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    process = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def build_wheel(source, directory):
    run_command(directory, sys.executable, "-m", "pip", "wheel", "--no-deps", source)
    return next(directory.glob("*.whl"))


def read_wheel(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(ROOT, tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def install_directory(wheel, tmp_path_factory):
    """A directory whose `env` is a virtual environment with the wheel and no extras."""
    directory = tmp_path_factory.mktemp("install")
    run_command(directory, sys.executable, "-m", "venv", "env")
    run_command(directory, "env/bin/pip", "install", "--no-compile", wheel)
    return directory


def test_wheel_has_only_typed_packages_at_top_level(wheel):
    names = set(read_wheel(wheel))
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == PACKAGES
    assert {f"{package}/py.typed" for package in PACKAGES} | {"sitekg/__init__.pyi"} <= names


def test_wheel_has_ontology_files_under_kg_core(wheel):
    contents = read_wheel(wheel)
    assert "kg_core/ontology/sitekg.ttl" in contents
    for path in filter(Path.is_file, (ROOT / "ontology").iterdir()):
        assert contents[f"kg_core/ontology/{path.name}"] == path.read_bytes()


def test_sdist_builds_the_same_wheel(wheel, tmp_path):
    run_command(tmp_path, sys.executable, "-m", "pip", "install", "--target", "tools", "build")
    run_command(tmp_path / "tools", sys.executable, "-m", "build", "--sdist", "-o", tmp_path, ROOT)
    assert read_wheel(build_wheel(next(tmp_path.glob("*.tar.gz")), tmp_path)) == read_wheel(wheel)


def test_mypy_on_installed_wheel_reveals_concrete_types(install_directory):
    (install_directory / "program.py").write_text(TYPED_PROGRAM)
    options = ("--strict", "--python-executable", "env/bin/python")
    output = run_command(install_directory, sys.executable, "-m", "mypy", *options, "program.py")
    function, ranking, score = (
        line.split('"')[1] for line in output.splitlines() if "Revealed type" in line
    )
    assert ranking.endswith(".Ranking")
    assert function.startswith("def (store: ")
    assert function.endswith(f"-> {ranking}")
    assert score.removeprefix("builtins.") == "float"


def test_installed_wheel_ranks_and_queries_without_torch(install_directory):
    def run_program(name, *arguments):
        return run_command(install_directory, f"env/bin/{name}", *arguments)

    assert not {"torch", "scikit-learn"} & set(run_program("pip", "list").split())
    run_program("sitekg", "import", "sample", "--store", "store")
    options = ("--city", "sampleton", "--store", "store", "--format", "json")
    ranking = run_program("sitekg", "recommend", "--brand", "Blue Heron Coffee", *options)
    assert len(json.loads(ranking)["regions"]) == 20
    assert "Blue Heron" in run_program("sitekg", "query", "--example", "largest-brands", *options)
    assert any(install_directory.glob("env/lib/*/site-packages/kg_api/static/index.html"))
    assert any(install_directory.glob("env/lib/*/site-packages/maplibre/**/maplibre-gl.js"))
