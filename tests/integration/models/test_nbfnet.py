"""NBFNet in PyKEEN's pipeline, and as a served ranker with paths as reasons."""

import math
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import sitekg
from kg_models.base import RankingTarget
from kg_models.link_prediction.bellman_ford import build_message_graph, compute_logits
from kg_models.link_prediction.path_attribution import attribute_paths
from kg_models.link_prediction.path_ranker import PathRanker
from kg_models.registry import fit_ranker
from tests.support.cities import BOOKS, COFFEE, make_city

torch = pytest.importorskip("torch")
pytest.importorskip("pykeen")

NODE_COUNT = 12
TRIPLES = np.unique(np.random.default_rng(0).integers([12, 2, 12], size=(30, 3)), axis=0)
SITES = [
    (f"{category} {index}", start + (index + offset) % 10, category)
    for category, start in ((BOOKS, 30), (COFFEE, 0))
    for index in range(10)
    for offset in range(5)
]


def build_model(triples=TRIPLES, create_inverse_triples=False):
    from pykeen.triples import CoreTriplesFactory

    from kg_models.link_prediction.nbfnet import NBFNet

    factory = CoreTriplesFactory(torch.tensor(triples), NODE_COUNT, 2, create_inverse_triples)
    model = NBFNet(triples_factory=factory, embedding_dim=4, num_layers=3, random_seed=0)
    model.weights["degree_gates"].data.normal_(std=0.3)
    return model


def get_weights(model):
    return {name: value.detach().numpy() for name, value in model.weights.items()}


@pytest.fixture(scope="module")
def city():
    return make_city(SITES, regions=40)


@pytest.fixture(scope="module")
def ranker(city):
    return fit_ranker("kge:nbfnet", city, settings={"steps": 60})


def test_score_t_matches_dense_equations():
    model = build_model().eval()
    weights = get_weights(model)
    adjacencies = np.zeros((4, NODE_COUNT, NODE_COUNT))
    for head, relation, tail in TRIPLES:
        adjacencies[2 * relation, tail, head] = adjacencies[2 * relation + 1, head, tail] = 1
    in_degrees, out_degrees = adjacencies.sum(axis=2), adjacencies.sum(axis=1)
    adjacencies /= np.sqrt(in_degrees[:, :, None] * out_degrees[:, None]).clip(1)
    states = [np.outer(np.arange(NODE_COUNT) == 3, 100 * weights["queries"][1])]
    degrees = np.log1p(in_degrees.T)
    centred = np.stack([degrees - degrees[counts > 0].mean(axis=0) for counts in in_degrees])
    for layer, matrix in enumerate(weights["layers"]):
        gates = np.exp(centred @ weights["degree_gates"][layer].reshape(4, 4, -1))
        vectors = weights["edge_vectors"][layer]
        summed = np.einsum("tvu,ud,td,tvd->vd", adjacencies, states[-1], vectors, gates)
        states.append((summed @ matrix).clip(min=0))
    hidden = (
        np.log1p(np.hstack(states[1:])) @ weights["paths"]
        + degrees @ weights["tail_degrees"]
        + degrees[3] @ weights["head_degrees"]
        + weights["biases"][1]
    )
    actual = model.score_t(torch.tensor([[3, 1]])).detach()[0]
    np.testing.assert_allclose(actual, hidden.clip(min=0) @ weights["output"], atol=1e-5)


@pytest.mark.parametrize("is_inverse", [False, True])
def test_score_hrt_in_training_ignores_scored_triple(is_inverse):
    head, relation, tail = TRIPLES[-1]
    query = torch.tensor([[tail, 2 * relation + 1, head] if is_inverse else [head, relation, tail]])
    model = build_model(TRIPLES, is_inverse)
    expected = build_model(TRIPLES[:-1], is_inverse).eval().score_hrt(query).item()
    assert model.train().score_hrt(query).item() == pytest.approx(expected)
    assert model.eval().score_hrt(query).item() != pytest.approx(expected)


@pytest.mark.parametrize("training_loop", ["slcwa", "lcwa"])
def test_pykeen_pipeline_trains_and_evaluates(training_loop):
    from pykeen.pipeline import pipeline

    from kg_models.link_prediction.nbfnet import NBFNet

    result = pipeline(
        dataset="nations",
        dataset_kwargs={"create_inverse_triples": training_loop == "lcwa"},
        model=NBFNet,
        model_kwargs={"embedding_dim": 4, "num_layers": 2},
        training_loop=training_loop,
        training_kwargs={"num_epochs": 3, "batch_size": 64 if training_loop == "lcwa" else 256},
        optimizer_kwargs={"lr": 0.01},
        evaluation_kwargs={"batch_size": 256},
        random_seed=0,
        device="cpu",
        use_tqdm=False,
    )
    assert result.losses[-1] < result.losses[0]
    assert result.get_metric("adjusted_mean_rank_index") > 0


def test_attribute_paths_sums_to_logits_over_real_paths():
    weights = get_weights(build_model())
    weights["layers"] = np.random.default_rng(1).normal(size=weights["layers"].shape)
    graph = build_message_graph(TRIPLES, np.ones(len(TRIPLES)), NODE_COUNT, 2)
    attribution = attribute_paths(graph, weights, 3, slice(None))
    np.testing.assert_allclose(
        attribution.degree_logits + sum(attribution.contributions.values()),
        compute_logits(np, graph, weights, np.array([3]), np.array([0]), slice(None))[0],
        atol=1e-5,
    )
    edges = {(h, 2 * r, t) for h, r, t in TRIPLES} | {(t, 2 * r + 1, h) for h, r, t in TRIPLES}
    for metapath, contributions in attribution.contributions.items():
        for tail in np.flatnonzero(contributions):
            nodes = attribution.find_example_path(metapath, tail)
            assert (nodes[0], nodes[-1]) == (3, tail)
            steps = zip(pairwise(nodes), metapath, strict=True)
            assert {
                (sender, edge_type, receiver) for (sender, receiver), edge_type in steps
            } <= edges


def test_reason_factors_multiply_to_score_ratio(ranker, city):
    scores = ranker.score_target(RankingTarget(0, 0))
    np.testing.assert_allclose(scores.scores, ranker.score(np.array([0]))[0])
    reasons = scores.get_reasons(np.arange(40), every=True)
    products = np.array([math.prod(reason.factor for reason in row) for row in reasons])
    np.testing.assert_allclose(scores.scores / products, scores.scores[0] / products[0], rtol=0.01)
    assert any(reason.text.startswith("Paths such as: book_shop 0 ") for reason in reasons[35])


def test_restored_ranker_scores_new_brand_and_concept(ranker, city):
    later_city = make_city([*SITES, ("Newcomer", 31, BOOKS)], regions=40)
    restored = PathRanker.restore(later_city, ranker.arrays())
    brand = later_city.brands["name"].index_of("Newcomer")
    category = later_city.categories.select(pl.arg_where(pl.col("id") == BOOKS)).item()
    for target in (RankingTarget(brand, category), RankingTarget(None, category)):
        scores = restored.score_target(target)
        assert scores.scores[30:].sum() > 3 * scores.scores[:10].sum()
        assert scores.get_reasons(np.array([35]))[0][0].factor > 1


def test_fit_with_unsupported_relation_names_alternatives(city):
    with pytest.raises(sitekg.InputError, match=r"'locateAt'.*nearBy"):
        fit_ranker("kge:nbfnet", city, settings={"relations": ["locateAt"]})
