"""Any PyKEEN model as a ranker: it predicts the tail of (brand, hasSiteIn, ?) among regions.

The shared loop trains that relation. Each step also samples triples of each other relation, as
support, and contrasts their tails with other tails of the same relation.
"""

import logging
import warnings
from inspect import signature
from typing import Any

import numpy as np
import torch
from pykeen.models import RGCN, CompGCN, ComplEx, DistMult, TuckER, model_resolver
from pykeen.triples import CoreTriplesFactory
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from kg_core.errors import ModelError
from kg_core.names import NameIndex
from kg_core.triples import CATEGORY_RELATION, RELATIONS
from kg_models.base import Arrays
from kg_models.baselines.interactions import Interactions
from kg_models.baselines.neural.model import Model, NeuralConfig, gather_rows
from kg_models.link_prediction.city_graph import (
    TARGET_ID,
    build_city_graph,
    build_target_triples,
    select_relations,
)
from kg_models.link_prediction.interaction_products import (
    flatten_to_real,
    has_matrix_form,
    score_tails,
)
from kg_models.link_prediction.smoothing import SmoothingPenalty

_NEEDS_INVERSE_TRIPLES = ("compgcn", "nodepiece")
_SUPPORT_BATCH_DIVISOR = 4
_MAX_ANCHOR_COUNT = 1000
_CORE_DECAY = 0.9

Representations = tuple[Tensor, Tensor] | None
"""All entities' and all relations' vectors, or None if PyKEEN's own `score_t` must be used."""


def find_embedding(name: str) -> str:
    names = sorted(model_resolver.lookup_dict)
    return names[NameIndex("PyKEEN model", names).find_index(name)]


class LinkPrediction(Model):
    has_vectors = True

    def __init__(self, data: Interactions, config: NeuralConfig) -> None:
        super().__init__(data, config)
        relations = select_relations(config.relations, (*RELATIONS, CATEGORY_RELATION))
        self.graph = graph = build_city_graph(data.city, relations)
        self._all_triples = self._training_triples = self._build_triples(data.brand_regions)
        name = find_embedding(config.embedding)
        factory = CoreTriplesFactory(
            self._all_triples.cpu(),
            len(graph.entities),
            len(graph.relations),
            create_inverse_triples=name in _NEEDS_INVERSE_TRIPLES,
        )
        self.kge = _build_pykeen_model(name, config, factory)
        # With inverse triples, PyKEEN gives relation r the id 2r.
        self._relation_stride = 2 if factory.create_inverse_triples else 1
        self._support = [
            (self.to_tensor(triples), self.to_tensor(np.unique(triples[:, 2])))
            for relation in np.unique(graph.support[:, 1])
            for triples in [graph.support[graph.support[:, 1] == relation]]
        ]
        self._smoothing_penalty = SmoothingPenalty(graph, data.brand_regions, config)

    def set_training_graph(self, brand_regions: sparse.csr_array) -> None:
        self._training_triples = self._build_triples(brand_regions)

    def encode(self) -> Representations:
        _set_message_edges(self.kge, self._training_triples if self.training else self._all_triples)
        if not has_matrix_form(self.kge):
            return None
        with warnings.catch_warnings():  # R-GCN builds sparse tensors without opting in to checks.
            warnings.filterwarnings("ignore", "Sparse invariant checks")
            return self.kge.entity_representations[0](), self.kge.relation_representations[0]()

    def score(self, encoded: Representations, brands: Tensor, regions: Tensor) -> Tensor:
        return self._score_tails(encoded, brands, TARGET_ID, regions + self.data.brand_count)

    def compute_auxiliary_loss(self, encoded: Representations) -> Tensor | float:
        """Return a softmax loss per relation. One with fewer triples than the target weighs less."""
        config = self.config
        loss = self._smoothing_penalty.compute_loss(self.kge)
        batch_size = max(1, config.batch // _SUPPORT_BATCH_DIVISOR)
        for triples, tails in self._support if config.support else ():
            batch = triples[torch.randint(len(triples), (batch_size,), device=config.device)]
            negatives = tails[
                torch.randint(len(tails), (1, config.negatives), device=config.device)
            ]
            logits = torch.cat(
                [
                    self._score_tails(encoded, batch[:, 0], batch[:1, 1], candidates)
                    for candidates in (batch[:, 2:], negatives)
                ],
                dim=1,
            )
            weight = config.support * min(1, len(triples) / self.data.brand_regions.nnz)
            loss = loss - weight * functional.log_softmax(logits, dim=1)[:, 0].mean()
        return loss

    def list_layer_parameters(self) -> list[nn.Parameter]:
        layers = [module for module in self.modules() if not isinstance(module, nn.Embedding)]
        return [parameter for layer in layers for parameter in layer.parameters(recurse=False)]

    @torch.no_grad()
    def apply_constraints(self) -> None:
        kge = self.kge
        kge.post_parameter_update()
        if isinstance(kge, DistMult | ComplEx | TuckER):
            # Unbounded relations grow, and so cancel the L2 penalty on the entities.
            for parameter in kge.relation_representations[0].parameters():
                parameter.clamp_(-1, 1)
        if isinstance(kge, TuckER):  # A free core overfits, and stays below popularity.
            core: Any = kge.interaction.core_tensor
            core.lerp_(_initialize_core(core), _CORE_DECAY)

    @torch.no_grad()
    def get_vectors(self) -> Arrays:
        """Concatenate each entity's and relation's representations. Complex values become pairs."""
        self.encode()
        entities, relations = (
            [flatten_to_real(representation()) for representation in representations]
            for representations in (
                getattr(self.kge, "entity_representations", ()),
                getattr(self.kge, "relation_representations", ()),
            )
        )
        if not entities:
            return {}
        brand_count, region_count = self.data.brand_regions.shape
        vectors = torch.cat(entities, dim=1).cpu().numpy()
        arrays = {
            "brand_vectors": vectors[:brand_count],
            "region_vectors": vectors[brand_count : brand_count + region_count],
        }
        if relations:
            arrays["relation_vectors"] = (
                torch.cat(relations, dim=1)[:: self._relation_stride].cpu().numpy()
            )
            arrays["relation_labels"] = np.array(self.graph.relations)
        return arrays

    def _build_triples(self, brand_regions: sparse.csr_array) -> Tensor:
        brands, regions = brand_regions.nonzero()
        targets = build_target_triples(brands, regions, self.data.brand_count)
        return self.to_tensor(np.concatenate([targets, self.graph.support]))

    def _score_tails(
        self, encoded: Representations, heads: Tensor, relation: Tensor | int, tails: Tensor
    ) -> Tensor:
        """Return (n, k) scores for (n,) `heads`, one `relation` and (n or 1, k) `tails`."""
        relation = relation * self._relation_stride
        if encoded is None:
            pairs = torch.stack([heads, torch.zeros_like(heads) + relation], dim=1)
            scores: Tensor = self.kge.score_t(pairs, tails=tails[0] if len(tails) == 1 else tails)
            return scores
        entities, relations = encoded
        return score_tails(
            self.kge.interaction,
            gather_rows(entities, heads),
            relations[relation].reshape(-1),
            gather_rows(entities, tails),
        )


def _set_message_edges(kge: Any, triples: Tensor) -> None:
    """Replace the graph of a message-passing model, and clear its cached representations."""
    if isinstance(kge, RGCN):
        encoder: Any = kge.entity_representations[0]
        encoder.sources, encoder.edge_types, encoder.targets = triples.T
        encoder.enriched_embeddings = None
    elif isinstance(kge, CompGCN):
        encoder = kge.entity_representations[0].combined
        encoder.edge_index, encoder.edge_type = triples[:, [0, 2]].T, triples[:, 1]
        encoder.enriched_representations = None


def _initialize_core(core: Tensor) -> Tensor:
    """Return the TuckER core that, with a relation vector of ones, gives a dot product."""
    return (torch.eye(len(core), device=core.device)[:, None] / core.shape[1]).expand_as(core)


def _get_model_options(name: str, config: NeuralConfig, entity_count: int) -> dict[str, Any]:
    """The loop's L2 penalty replaces regularisers, and unit lengths would cap a softmax's logits."""
    options: dict[str, dict[str, Any]] = {
        "transe": {"entity_constrainer": None, "scoring_fct_norm": 2, "power_norm": True},
        "distmult": {
            "entity_constrainer": None,
            "regularizer": None,
            "relation_initializer": torch.nn.init.ones_,
        },
        "complex": {
            "regularizer": None,
            "entity_initializer": "xavier_uniform",
            "relation_initializer": torch.nn.init.ones_,
        },
        "tucker": {
            "relation_dim": 4,
            "apply_batch_normalization": False,
            "relation_initializer": torch.nn.init.ones_,
            "core_tensor_initializer": lambda core: core.data.copy_(_initialize_core(core)),
            "dropout_0": config.dropout,
            "dropout_1": 0.0,
            "dropout_2": 0.0,
        },
        "rgcn": {
            "num_layers": config.layers,
            "edge_dropout": None,
            "self_loop_dropout": config.dropout or 1e-9,  # PyKEEN reads 0 as unset.
            "edge_weighting": "symmetric",
        },
        "compgcn": {
            "encoder_kwargs": {
                "num_layers": config.layers,
                "entity_representations_kwargs": {
                    "embedding_dim": config.dimensions,
                    "initializer": "xavier_uniform",
                    "dropout": config.dropout,
                },
                "relation_representations_kwargs": {"embedding_dim": config.dimensions},
            }
        },
        # With PyKEEN's default, relation tokens alone, nearly all regions have one representation.
        "nodepiece": {
            "tokenizers": ["anchor"],
            "num_tokens": [min(20, entity_count)],
            "tokenizers_kwargs": [
                {
                    "selection": "degree",
                    "selection_kwargs": {"num_anchors": min(_MAX_ANCHOR_COUNT, entity_count)},
                    "searcher": "scipy-sparse",
                }
            ],
            "entity_initializer": "xavier_uniform",
        },
    }
    return options.get(name, {})


def _build_pykeen_model(name: str, config: NeuralConfig, triples: CoreTriplesFactory) -> Any:
    model_class = model_resolver.lookup(name)
    options = _get_model_options(name, config, triples.num_entities)
    if "embedding_dim" in signature(model_class).parameters:
        options["embedding_dim"] = config.dimensions
    logging.getLogger("pykeen").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return model_class(
                triples_factory=triples, random_seed=torch.initial_seed() % 2**31, **options
            )
    except (TypeError, ValueError, AttributeError, ImportError, AssertionError) as error:
        raise ModelError(
            f"PyKEEN cannot build {model_class.__name__} from triples alone ({str(error)[:200]}). "
            "Choose another model, or run it on `sitekg export --as split`."
        ) from None
