"""Each baseline's score against its paper's equations, written out pair by pair in numpy."""

from itertools import combinations, product

import numpy as np
import pytest

import sitekg
from kg_models.baselines.interactions import Interactions
from kg_models.registry import BASELINES, EMBEDDINGS, fit_ranker, get_ranker_class
from tests.support.cities import BOOKS, make_city

torch = pytest.importorskip("torch")

SITES = [("A", 0), ("A", 0), ("A", 1), ("A", 3), ("B", 1, BOOKS), ("B", 2, BOOKS), ("C", 3)]
COUNTS = np.array([[2, 1, 0, 1, 0], [0, 1, 1, 0, 0], [0, 0, 0, 1, 0]])
CITY = make_city(SITES, regions=5)
DATA = Interactions.from_city(CITY)


def apply_relu(x):
    return np.maximum(x, 0)


def apply_mlp(w, name, x):
    layers = sorted(
        {int(key.removeprefix(f"{name}.").split(".")[0]) for key in w if key.startswith(f"{name}.")}
    )
    for index, layer in enumerate(layers):
        x = (
            w[f"{name}.{layer}.weight"] @ (apply_relu(x) if index else x)
            + w[f"{name}.{layer}.bias"]
        )
    return x


def list_history(brand, excluded=None):
    return [j for j in np.flatnonzero(COUNTS[brand]) if j != excluded]


def embed_fields(w, b, r, table="table"):
    first_region = 3 + CITY.categories.height
    return w[table][[b, *(3 + DATA.brand_fields[b]), first_region + r, first_region + 5]]


def compute_laplacian():
    adjacency = np.block([[np.zeros((3, 3)), COUNTS], [COUNTS.T, np.zeros((5, 5))]])
    degrees = np.maximum(adjacency.sum(axis=1), 1)
    return adjacency / np.sqrt(np.outer(degrees, degrees))


def score_ranknet(w, b, r):
    return apply_mlp(w, "layers", embed_fields(w, b, r).ravel())[0]


def score_mf_bpr(w, b, r):
    return w["p"][b] @ w["q"][r]


def score_neumf(w, b, r):
    deep = apply_relu(apply_mlp(w, "mlp", np.r_[w["p_deep"][b], w["q_deep"][r]]))
    return (w["h.weight"] @ np.r_[w["p"][b] * w["q"][r], deep] + w["h.bias"])[0]


def score_fism(w, b, r):
    others = list_history(b, excluded=r)
    return w["bias"][r] + sum(w["p"][j] @ w["q"][r] for j in others) / max(1, len(others)) ** 0.5


def score_nais(w, b, r):
    weights = {
        j: np.exp(apply_mlp(w, "attention", w["p"][j] * w["q"][r])[0])
        for j in list_history(b, excluded=r)
    }
    return sum(
        a / sum(weights.values()) ** 0.5 * (w["p"][j] @ w["q"][r]) for j, a in weights.items()
    )


def score_dnn(w, b, r):
    inputs = np.r_[
        w["history_embeddings"][list_history(b)].mean(axis=0),
        w["categories"][DATA.brand_fields[b]].ravel(),
    ]
    return apply_relu(apply_mlp(w, "layers", inputs)) @ w["v"][r]


def score_linear_and_deep(w, b, r):
    return (
        embed_fields(w, b, r, "weights").sum()
        + apply_mlp(w, "deep", embed_fields(w, b, r).ravel())[0]
    )


def score_wide_deep(w, b, r):
    medium, broad = (sorted(set(level)).index(level[b]) for level in DATA.brand_fields.T[1:])
    return (
        score_linear_and_deep(w, b, r) + w["broad_region"][broad, r] + w["medium_area"][medium, 0]
    )


def score_deepfm(w, b, r):
    return score_linear_and_deep(w, b, r) + sum(
        x @ y for x, y in combinations(embed_fields(w, b, r), 2)
    )


def score_xdeepfm(w, b, r):
    maps = first = embed_fields(w, b, r)
    pooled = []
    for layer in range(2):
        products = [x * y for x, y in product(maps, first)]
        maps = [
            sum(k * item for k, item in zip(row, products, strict=True))
            for row in w[f"compress.{layer}.weight"]
        ]
        pooled += [item.sum() for item in maps]
    return score_linear_and_deep(w, b, r) + (w["output.weight"] @ pooled)[0]


def score_gc_mc(w, b, r):
    z = apply_relu(compute_laplacian() @ w["messages"]) @ w["dense.weight"].T
    return z[b] @ w["bilinear.weight"].T @ z[3 + r]


def score_graphrec(w, b, r):
    def aggregate_neighbours(name, node, neighbours, counts):
        xs = [
            neighbours[j]
            + 0.1 * apply_mlp(w, f"{name}.fuse", np.r_[neighbours[j], w["opinions"][n - 1]])
            for j, n in enumerate(counts)
            if n
        ]
        attention = np.exp([apply_mlp(w, f"{name}.attention", np.r_[x, node])[0] for x in xs])
        summed = sum(
            (a / attention.sum() * x for a, x in zip(attention, xs, strict=True)), 0 * node
        )
        return node + 0.3 * np.log1p(len(xs)) * summed

    brand = aggregate_neighbours("brand_aggregation", w["p"][b], w["q"], COUNTS[b])
    return brand @ aggregate_neighbours("region_aggregation", w["q"][r], w["p"], COUNTS[:, r])


def score_ngcf(w, b, r):
    e, norm = w["initial_embeddings"], compute_laplacian()
    total = e[b] @ e[3 + r]
    for layer in range(2):
        w1, w2 = w[f"w1.{layer}.weight"].T, w[f"w2.{layer}.weight"].T
        e = np.array(
            [
                e[u] @ w1 + sum(norm[u, i] * (e[i] @ w1 + (e[i] * e[u]) @ w2) for i in range(8))
                for u in range(8)
            ]
        )
        e = np.where(e > 0, e, 0.2 * e)
        total += e[b] @ e[3 + r] / np.linalg.norm(e[b]) / np.linalg.norm(e[3 + r])
    return total


def score_lightgcn(w, b, r):
    e = np.mean(
        [
            np.linalg.matrix_power(compute_laplacian(), k) @ w["initial_embeddings"]
            for k in range(3)
        ],
        axis=0,
    )
    return e[b] @ e[3 + r]


EQUATIONS = {
    item.__name__.removeprefix("score_").replace("_", "-"): item
    for item in (
        score_ranknet,
        score_mf_bpr,
        score_neumf,
        score_fism,
        score_nais,
        score_dnn,
        score_wide_deep,
        score_deepfm,
        score_xdeepfm,
        score_gc_mc,
        score_graphrec,
        score_ngcf,
        score_lightgcn,
    )
}
CLASSICAL = ("lr", "gbdt", "svc")


def build_random_model(name, **settings):
    from kg_models.baselines.neural.model import NeuralConfig

    torch.manual_seed(0)
    model = (
        get_ranker_class(name)
        .model_class(DATA, NeuralConfig(dimensions=4, hidden=6, **settings))
        .eval()
    )
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.7)
    return model


def compute_scores(model, shared=True):
    regions = torch.arange(5)[None] if shared else torch.arange(5).repeat(3, 1)
    return model.score(model.encode(), torch.arange(3), regions).detach().numpy()


def test_equations_cover_every_baseline():
    assert {*EQUATIONS, *CLASSICAL} == set(BASELINES)
    assert len(BASELINES) == 16


@pytest.mark.parametrize("shared", [True, False])
@pytest.mark.parametrize("name", EQUATIONS)
def test_score_with_random_weights_matches_paper_equation(name, shared):
    model = build_random_model(name)
    weights = {key: value.detach().double().numpy() for key, value in model.named_parameters()}
    expected = [[EQUATIONS[name](weights, b, r) for r in range(5)] for b in range(3)]
    np.testing.assert_allclose(compute_scores(model, shared), expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "equation"),
    [
        ("transe", lambda h, r, t, _: -np.square(h + r - t).sum()),
        ("distmult", lambda h, r, t, _: (h * r * t).sum()),
        ("complex", lambda h, r, t, _: (h * r * t.conj()).sum().real),
        ("rotate", lambda h, r, t, _: -np.linalg.norm(h * r - t)),
        (
            "tucker",
            lambda h, r, t, kge: np.einsum(
                "ijk,i,j,k", kge.interaction.core_tensor.detach(), h, r, t
            ),
        ),
    ],
)
def test_link_prediction_score_matches_interaction_function(name, equation):
    assert f"kge:{name}" in EMBEDDINGS
    model = build_random_model(f"kge:{name}", embedding=name)
    entities, relations = (
        item[0]().detach().numpy()
        for item in (model.kge.entity_representations, model.kge.relation_representations)
    )
    expected = [
        [equation(entities[b], relations[0], entities[3 + r], model.kge) for r in range(5)]
        for b in range(3)
    ]
    pykeen_scores = model.kge.score_t(torch.tensor([[0, 0], [1, 0], [2, 0]])).detach()[:, 3:8]
    for scores in (compute_scores(model), compute_scores(model, shared=False), pykeen_scores):
        np.testing.assert_allclose(scores, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", ["kge:distmult", "kge:rgcn"])
def test_smoothing_penalty_with_weight_decay_matches_equation(name):
    model = build_random_model(
        name, embedding=name.removeprefix("kge:"), relations=(), smoothing=0.4, l2=0.5
    )
    (table,) = (
        module.weight.detach().numpy()
        for module in model.modules()
        if isinstance(module, torch.nn.Embedding) and module.num_embeddings == 8
    )
    expected = np.square(table - 0.4 * compute_laplacian() @ table).sum()
    actual = 4 * model.compute_auxiliary_loss(model.encode()).item() + np.square(table).sum()
    assert actual == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", ["gc-mc", "kge:rgcn"])
def test_layer_factor_of_zero_trains_only_the_embeddings(name):
    from kg_models.baselines.neural.loop import train_model
    from kg_models.baselines.neural.model import NeuralConfig

    config = NeuralConfig(dimensions=4, layer_factor=0, relations=(), embedding="rgcn")
    before, after = (
        train_model(get_ranker_class(name).model_class, DATA, config, 0, steps) for steps in (0, 2)
    )
    changed_lengths = {
        len(old)
        for old, new in zip(before.parameters(), after.parameters(), strict=True)
        if not torch.equal(old, new)
    }
    assert changed_lengths - {1} == {8}  # 1 is the table of relations.


@pytest.mark.parametrize("name", ["gc-mc", "ngcf", "graphrec", "kge:rgcn", "kge:compgcn"])
def test_training_graph_changes_scores_only_in_training_mode(name):
    from scipy import sparse

    model = build_random_model(name, embedding=name.removeprefix("kge:"))
    training_scores, expected = compute_scores(model.train()), compute_scores(model.eval())
    model.set_training_graph(sparse.csr_array(COUNTS * [[0], [1], [1]]))
    np.testing.assert_array_equal(compute_scores(model.eval()), expected)
    assert not np.allclose(compute_scores(model.train()), training_scores, atol=1e-3)


def test_training_step_with_holdout_predicts_only_removed_sites():
    from itertools import islice

    from kg_models.baselines.neural.loop import iter_training_steps
    from kg_models.baselines.neural.model import NeuralConfig

    is_removed = []

    class RecordingModel(get_ranker_class("mf-bpr").model_class):
        def set_training_graph(self, brand_regions):
            self.removed_counts = COUNTS - brand_regions.toarray()

        def score(self, encoded, brands, regions):
            if regions.shape[1] == 1:
                is_removed.extend(self.removed_counts[brands, regions[:, 0]] > 0)
            return super().score(encoded, brands, regions)

    list(
        islice(iter_training_steps(RecordingModel, DATA, NeuralConfig(holdout=0.3, batch=8), 0), 6)
    )
    assert is_removed == [True] * 40


@pytest.mark.parametrize("name", ["kge:hole", "kge:nodepiece"])
def test_fit_ranker_with_unlisted_pykeen_model_resolves_name(name):
    assert fit_ranker(name, CITY, settings={"steps": 3, "batch": 8}).score(np.arange(3)).shape == (
        3,
        5,
    )
    with pytest.raises(sitekg.NotFoundError, match="rotate"):
        fit_ranker("kge:rotatte", CITY)


def test_classifier_features_exclude_the_scored_pair():
    features = fit_ranker("lr", CITY).compute_features(np.array([0]), np.array([[3, 2]]))
    # Other brands in the region, the brand's other regions, and others of its three categories there.
    np.testing.assert_allclose(
        np.expm1(features[0, :, 4:]), [[1, 2, 1, 1, 1], [1, 3, 0, 0, 0]], atol=1e-5
    )


@pytest.mark.parametrize("name", CLASSICAL)
def test_classifier_score_matches_estimator_definition(name, sample):
    ranker = fit_ranker(name, sample, settings={"max_iter": 10} if name == "gbdt" else {})
    rows, scores = (
        ranker.compute_features(np.array([0]), np.arange(256)[None])[0],
        ranker.score(np.array([0]))[0],
    )
    if name == "gbdt":
        *_, last = ranker.estimator.staged_predict_proba(rows)
        np.testing.assert_allclose(1 / (1 + np.exp(-scores)), last[:, 1], rtol=1e-5)
    else:
        encoder, linear = ranker.estimator
        np.testing.assert_allclose(
            scores, encoder.transform(rows) @ linear.coef_[0] + linear.intercept_, atol=1e-4
        )
        assert getattr(linear, "loss", "log") == {"lr": "log", "svc": "squared_hinge"}[name]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bpr", np.log1p(np.exp(1 - 2)) / 2),
        ("bce", np.log1p(np.exp(-2)) + np.log1p(np.exp(1)) / 2),
        ("softmax", -np.log(np.exp(2) / (np.exp(2) + np.exp(1)))),
    ],
)
def test_loss_masks_positives_and_is_finite_for_large_margin(name, expected):
    from kg_models.baselines.neural.loop import compute_loss

    is_negative = torch.tensor([[True, False]])
    assert compute_loss(
        name, torch.tensor([[2.0]]), torch.tensor([[1.0, 9.0]]), is_negative
    ) == pytest.approx(expected)
    assert compute_loss(
        name, torch.tensor([[-100.0]]), torch.tensor([[100.0, 0.0]]), is_negative
    ).isfinite()


def test_sparse_matrix_gradient_matches_dense():
    from scipy import sparse

    from kg_models.baselines.neural.graph import SparseMatrix

    x = torch.ones(5, 2, requires_grad=True)
    (SparseMatrix(sparse.csr_array(COUNTS), "cpu") @ x).square().sum().backward()
    np.testing.assert_allclose(x.grad, 2 * COUNTS.T @ COUNTS @ np.ones((5, 2)))


def test_early_stopping_after_patience_returns_best_step():
    from kg_models.baselines.neural.loop import find_best_step_count
    from kg_models.baselines.neural.model import NeuralConfig

    metric_values = iter([0.1, 0.5, 0.4, 0.3, 0.9])
    config = NeuralConfig(check_every=3, patience=2, batch=8)
    assert find_best_step_count(
        get_ranker_class("mf-bpr").model_class, DATA, config, 0, lambda _: next(metric_values)
    ) == (
        6,
        0.5,
    )
    assert list(metric_values) == [0.9]


@pytest.mark.parametrize("name", ["mf-bpr", "deepfm", "boosted"])
def test_train_on_divergence_names_model_and_saves_nothing(store, name):
    sitekg.import_sample(store)
    with pytest.raises(sitekg.ModelError, match=f"{name}.*diverged"):
        sitekg.train(store, "sampleton", name, settings={"learning_rate": 1000})
    assert sitekg.cities(store)[0].models == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "abacus"}, "device"),
        ({"settings": {"layrs": 2}}, "layers"),
        ({"settings": {"layers": "many"}}, "layers"),
        ({"settings": {"batch": 0}}, "batch"),
    ],
)
def test_fit_ranker_with_invalid_option_names_it(options, cause):
    with pytest.raises(sitekg.InputError, match=cause):
        fit_ranker("lightgcn", CITY, **options)


def test_link_prediction_without_support_relations_has_finite_scores():
    city = make_city([(f"Brand {n}", n) for n in range(10)], regions=10)
    assert np.isfinite(
        fit_ranker("kge:distmult", city, settings={"relations": [], "steps": 3}).score(
            np.arange(10)
        )
    ).all()
