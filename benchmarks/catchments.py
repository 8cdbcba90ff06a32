"""Catchments, scenarios and plans: their speed, and their agreement with other libraries.

    python benchmarks/catchments.py speed EXTRACT [COUNT]    # from the extract to COUNT catchments
    python benchmarks/catchments.py warm EXTRACT BRAND       # one catchment, scenario and plan
    python benchmarks/catchments.py peers EXTRACT [COUNT]    # pip install osmnx pandana cityseer
    python benchmarks/catchments.py times EXTRACT            # pip install osmnx
    python benchmarks/catchments.py huff                     # pip install huff
    python benchmarks/catchments.py optimum

Times are CPU seconds. The peers get a file of only the walkable ways, at no charge, and return only
the nodes within reach. sitekg builds the whole city, and returns polygons with their contents.
"""

import sys
import tempfile
import time
import tomllib
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

import numpy as np
import osmium
import polars as pl
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import sitekg
from kg_build.build_report import BuildReport
from kg_build.sources.osm.source import OsmSource
from kg_core.spatial.street_network import StreetNetwork
from kg_core.spatial.travel_cost import TravelCost
from kg_core.taxonomy import read_ontology_file
from kg_models.demand.huff import OUTSIDE_COST_SHARE, HuffModel
from kg_models.demand.site_selection import SiteSelectionProblem, select_sites

WALK_MINUTES = 10
WALK_METRES = 800


@contextmanager
def print_cpu_time(label):
    start = time.process_time()
    yield
    print(f"{label}: {time.process_time() - start:.3f} s", flush=True)


def sample_sites(pois, count):
    return pois.select("name", "lon", "lat").sample(count, with_replacement=True, seed=0).rows()


def build_store(extract, directory):
    store = sitekg.Store(directory / "store")
    with print_cpu_time("sitekg, build"):
        sitekg.build(store, "city", extract, offline=True)
    return store, store.get_snapshot().read_city("city").pois


def measure_speed(directory, extract, count=2000):
    store, pois = build_store(extract, directory)
    with print_cpu_time(f"sitekg, {count} catchments"):
        sitekg.catchments(store, "city", sample_sites(pois, int(count)), minutes=WALK_MINUTES)


def measure_warm(directory, extract, brand):
    store, pois = build_store(extract, directory)
    sites = sample_sites(pois, 10)
    calls = {
        "catchment": lambda: sitekg.catchment(
            store, "city", *sites[0][1:], minutes=10, brand=brand
        ),
        "scenario of 10 openings": lambda: sitekg.scenario(store, "city", brand, sites),
        "plan of 20 stores": lambda: sitekg.plan(store, "city", brand, 20, "popularity"),
        "plan of 100 stores": lambda: sitekg.plan(store, "city", brand, 100, "popularity"),
    }
    for label, call in calls.items():
        for state in ("first", "warm"):
            with print_cpu_time(f"{label}, {state}"):
                call()


def read_source(extract):
    source = OsmSource(Path(extract))
    return source.read_pois(BuildReport()).pois, source.read_streets()


def write_ways(extract, streets, path):
    """Write the ways of `streets` with their nodes, as the XML that OSMnx reads."""
    way_ids = set(streets["way"])
    with osmium.BackReferenceWriter(path, extract, overwrite=True) as writer:
        for way in osmium.FileProcessor(extract, osmium.osm.WAY):
            if way.id in way_ids:
                writer.add(way)
    return path


def measure_peers(directory, extract, count=2000):
    import networkx
    import osmnx
    import pandana
    import pandas
    import pyproj
    from cityseer.tools import graphs, io

    pois, streets = read_source(extract)
    lon_lat = np.array([site[1:] for site in sample_sites(pois, int(count))])
    path = write_ways(extract, streets.filter(pl.col("walk_kmh") > 0), directory / "walk.osm")

    with print_cpu_time("OSMnx, prepare"):
        graph = osmnx.graph_from_xml(path, bidirectional=True)
    with print_cpu_time(f"OSMnx, {count} searches"):
        for node in osmnx.nearest_nodes(graph, *lon_lat.T):
            networkx.single_source_dijkstra_path_length(graph, node, WALK_METRES, "length")

    with print_cpu_time("pandana, prepare from OSMnx's simplified graph"):
        nodes = pandas.DataFrame.from_dict(dict(graph.nodes(data=True)), orient="index")
        edges = pandas.DataFrame(graph.edges(data="length"), columns=["u", "v", "length"])
        edges = edges[edges.u < edges.v]
        network = pandana.Network(nodes.x, nodes.y, edges.u, edges.v, edges[["length"]])
    with print_cpu_time(f"pandana, {count} searches"):
        network.nodes_in_range(network.get_node_ids(*lon_lat.T).to_numpy(), WALK_METRES)

    with print_cpu_time("cityseer, prepare from OSMnx's simplified graph"):
        plain = networkx.MultiGraph(crs=pyproj.CRS(4326))
        plain.add_nodes_from(
            (str(node), {"x": x, "y": y}) for node, x, y in nodes[["x", "y"]].itertuples()
        )
        plain.add_edges_from(zip(map(str, edges.u), map(str, edges.v), strict=True))
        projected = io.nx_wgs_to_utm(graphs.nx_simple_geoms(plain))
        structure = io.network_structure_from_nx(projected)[2]
    with print_cpu_time(f"cityseer, {count} searches"):
        for index in KDTree(nodes[["x", "y"]]).query(lon_lat)[1]:
            structure.dijkstra_tree_shortest(int(index), WALK_MINUTES * 60, WALK_METRES / 600)


def compare_times(directory, extract):
    """Route between nodes of the same ways, with OSMnx's own lengths, directions and speed limits."""
    import networkx
    import osmnx

    _, streets = read_source(extract)
    streets = streets.with_columns(source_barrier=0, target_barrier=0)  # OSMnx ignores barriers.
    rules = tomllib.loads(read_ontology_file("streets.toml"))
    for mode, speeds in (("walk", ["walk_kmh"]), ("drive", ["forward_kmh", "backward_kmh"])):
        open_streets = streets.filter(pl.max_horizontal(speeds) > 0)
        path = write_ways(extract, open_streets, directory / f"{mode}.osm")
        graph = osmnx.graph_from_xml(path, bidirectional=mode == "walk", simplify=False)
        class_speeds = dict.fromkeys(open_streets["highway"], rules[mode]["default_speed"])
        if mode == "walk":
            for *_, tags in graph.edges(data=True):
                tags.pop("maxspeed", None)
        osmnx.add_edge_speeds(graph, hwy_speeds=class_speeds | rules[mode]["speeds"])
        osmnx.add_edge_travel_times(graph)
        graph = osmnx.truncate.largest_component(graph, strongly=True)
        at_grade = open_streets.filter(
            ~pl.col("is_bridge"), ~pl.col("is_tunnel"), pl.col("highway") != "motorway"
        )
        nodes = sorted(set(at_grade["source"]) & set(graph))
        nodes = np.random.default_rng(0).choice(nodes, 200, replace=False).tolist()
        lon_lat = np.array([(graph.nodes[node]["x"], graph.nodes[node]["y"]) for node in nodes])
        searches = (
            networkx.single_source_dijkstra_path_length(graph, node, weight="travel_time")
            for node in nodes[:10]
        )
        expected = np.array([[seconds[node] / 60 for node in nodes[10:]] for seconds in searches])
        travel_cost = TravelCost(mode, "minutes", StreetNetwork.from_streets(streets, mode))
        actual = travel_cost.compute_matrix(lon_lat[:10], lon_lat[10:], 1e4).toarray()
        errors = np.abs(actual / expected - 1)
        print(
            f"{mode}: {errors.size} trips, median difference {np.median(errors):.2%}, "
            f"{(errors < 0.02).mean():.1%} within 2%, {(errors < 0.1).mean():.1%} within 10%"
        )


def compare_huff(directory):
    """The `huff` package has no outside option, so that is one more store there."""
    import pandas
    from huff.data_management import load_interaction_matrix

    generator = np.random.default_rng(0)
    costs, sizes = generator.uniform(3, 20, (12, 80)), generator.uniform(0.3, 4, 12)
    model = HuffModel(generator.uniform(10, 900, 80), reach=20, decay=1.7)
    actual = model.allocate_demand(model.compute_attraction(sparse.csr_array(costs), sizes))
    costs = np.vstack([costs, np.full(80, model.reach * OUTSIDE_COST_SHARE)])
    rows = [
        (f"p{point}", f"s{store:02}", np.append(sizes, 1)[store], cost, model.demand[point])
        for (store, point), cost in np.ndenumerate(costs)
    ]
    table = pandas.DataFrame(rows, columns=["point", "store", "size", "cost", "demand"])
    matrix = load_interaction_matrix(
        table, "point", "store", ["size"], "cost", market_size_col="demand"
    )
    matrix.define_weightings(
        {
            0: {"name": "A_j", "func": "power", "param": 1},
            1: {"name": "t_ij", "func": "power", "param": -model.decay},
        }
    )
    expected = (
        matrix.utility()
        .probabilities()
        .flows()
        .get_interaction_matrix_df()
        .groupby("j")["E_ij"]
        .sum()
        .to_numpy()
    )
    print(
        f"Largest relative difference of 12 stores: {np.abs(actual / expected[:12] - 1).max():.1e}"
    )


def compare_optimum(directory):
    """Select 4 of 16 candidates that are at least 1.5 apart, against every feasible selection."""
    ratios = []
    for seed in range(100):
        generator = np.random.default_rng(seed)
        stores, points = generator.uniform(0, 6, (24, 2)), generator.uniform(0, 6, (150, 2))
        distances, model = cdist(stores, points), HuffModel(generator.lognormal(size=150), 3)
        costs = sparse.csr_array(np.where(distances <= model.reach, distances, 0))
        attraction = model.compute_attraction(costs, np.ones(24))
        conflicts = cdist(stores[8:], stores[8:]) <= 1.5
        problem = SiteSelectionProblem(
            attraction[8:],
            model.demand,
            attraction[:3].sum(0),
            1 + attraction[:8].sum(0),
            conflicts,
        )
        optimum = max(
            problem.compute_net_demand(list(rows))
            for rows in combinations(range(16), 4)
            if not any(conflicts[pair] for pair in combinations(rows, 2))
        )
        ratios.append(problem.compute_net_demand(select_sites(problem, 4)) / optimum)
    print(
        f"Optimal in {np.isclose(ratios, 1).sum()} of 100 cases; the worst has {min(ratios):.1%}."
    )


COMMANDS = {
    "speed": measure_speed,
    "warm": measure_warm,
    "peers": measure_peers,
    "times": compare_times,
    "huff": compare_huff,
    "optimum": compare_optimum,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary_directory:
        COMMANDS[sys.argv[1]](Path(temporary_directory), *sys.argv[2:])
