"""NBFNet as a PyKEEN model. `bellman_ford` has its equations."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from pykeen.losses import CrossEntropyLoss
from pykeen.models import Model
from pykeen.triples import CoreTriplesFactory
from torch import Tensor, nn

from kg_models.baselines.neural.graph import SparseMatrix
from kg_models.link_prediction.bellman_ford import MessageGraph, build_message_graph, compute_logits

_QUERIES_PER_PASS = 64


class NBFNet(Model):  # type: ignore[no-untyped-call]
    """A neural Bellman-Ford network (Zhu et al., 2021), which scores a tail by its paths from the head.

    Messages pass over the triples of `triples_factory`, and a repeated triple is a heavier edge.
    In training mode, the triples that a step scores are removed from that graph until the step ends.
    Unlike the paper's, it sums degree-normalised messages, so that a layer is a sparse product.
    """

    hpo_default: ClassVar[Mapping[str, Any]] = {
        "embedding_dim": {"type": int, "low": 8, "high": 32, "q": 8},
        "num_layers": {"type": int, "low": 2, "high": 6},
    }
    loss_default = CrossEntropyLoss
    loss_default_kwargs: ClassVar[Mapping[str, Any]] = {}

    def __init__(
        self,
        *,
        triples_factory: CoreTriplesFactory,
        embedding_dim: int = 16,
        num_layers: int = 4,
        hidden_dim: int = 32,
        symmetric_relations: Collection[int] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(triples_factory=triples_factory, **kwargs)
        self._symmetric_relations = symmetric_relations
        triples = triples_factory.mapped_triples.cpu().numpy()
        self._keys, first_rows, self._counts = np.unique(
            self._encode_triples(triples), return_index=True, return_counts=True
        )
        self._triples = triples[first_rows]
        self._hidden_counts = np.zeros_like(self._counts)
        self._cached_graph: tuple[object, MessageGraph] | None = None
        type_count = 2 * self.num_real_relations
        shapes = {
            "queries": (self.num_relations, embedding_dim),
            "edge_vectors": (num_layers, type_count, embedding_dim),
            "degree_gates": (num_layers, type_count**2, embedding_dim),
            "layers": (num_layers, embedding_dim, embedding_dim),
            "paths": (num_layers * embedding_dim, hidden_dim),
            "head_degrees": (type_count, hidden_dim),
            "tail_degrees": (type_count, hidden_dim),
            "biases": (self.num_relations, hidden_dim),
            "output": (hidden_dim,),
        }
        self.weights = nn.ParameterDict(
            {name: torch.empty(shape) for name, shape in shapes.items()}
        )
        self._reset_parameters_()

    def hide_triples(self, triples: Tensor) -> None:
        """Remove one copy of each of (n, 3) `triples` from the graph, for this training step."""
        rows = triples.cpu().numpy()
        if self.use_inverse_triples:
            rows = np.where(rows[:, 1:2] % 2, rows[:, ::-1], rows) // [1, 2, 1]
        keys = self._encode_triples(rows)
        indices = np.searchsorted(self._keys, keys[np.isin(keys, self._keys)])
        if len(indices):
            self._hidden_counts += np.bincount(indices, minlength=len(self._keys))
            self._cached_graph = None

    def post_parameter_update(self) -> None:
        self._hidden_counts[:] = 0
        self._cached_graph = None

    def score_t(
        self,
        hr_batch: Tensor,
        *,
        slice_size: int | None = None,
        mode: Any = None,
        tails: Tensor | None = None,
    ) -> Tensor:
        if self.training and not self._hidden_counts.any():  # 1-N training: all answers are labels.
            entities = torch.arange(self.num_entities, device=hr_batch.device)
            self.hide_triples(_expand_triples(hr_batch, entities, 2))
        if tails is not None and tails.ndim == 2:
            return self._score_queries(hr_batch, slice(None)).gather(1, tails)
        return self._score_queries(hr_batch, slice(None) if tails is None else tails)

    def score_hrt(self, hrt_batch: Tensor, *, mode: Any = None) -> Tensor:
        if self.training:
            self.hide_triples(hrt_batch)
        queries, query_rows = hrt_batch[:, :2].unique(dim=0, return_inverse=True)
        tails, tail_columns = hrt_batch[:, 2].unique(return_inverse=True)
        return self._score_queries(queries, tails)[query_rows, tail_columns][:, None]

    def score_h(
        self,
        rt_batch: Tensor,
        *,
        slice_size: int | None = None,
        mode: Any = None,
        heads: Tensor | None = None,
    ) -> Tensor:
        """This runs one query per head. With `create_inverse_triples`, PyKEEN needs only one."""
        if heads is None:
            heads = torch.arange(self.num_entities, device=rt_batch.device)
        return self.score_hrt(_expand_triples(rt_batch, heads, 0)).reshape(len(rt_batch), -1)

    def score_r(
        self,
        ht_batch: Tensor,
        *,
        slice_size: int | None = None,
        mode: Any = None,
        relations: Tensor | None = None,
    ) -> Tensor:
        if relations is None:
            relations = torch.arange(self.num_relations, device=ht_batch.device)
        return self.score_hrt(_expand_triples(ht_batch, relations, 1)).reshape(len(ht_batch), -1)

    def collect_regularization_term(self) -> Tensor:
        return torch.zeros((), device=self.device)

    @torch.no_grad()
    def _reset_parameters_(self) -> None:
        """Start with positive states that each layer preserves, so that long paths have gradients."""
        for name, parameter in self.weights.items():
            parameter.normal_(std=0.1)
            if name in ("queries", "edge_vectors"):
                parameter.uniform_(0, 1).square_().mul_(2)
        self.weights["degree_gates"].zero_()
        layers = self.weights["layers"]
        layers += torch.eye(layers.shape[1], device=layers.device)

    def _get_entity_len(self, *, mode: Any = None) -> int:
        return self.num_entities

    def _encode_triples(self, triples: Any) -> Any:
        heads, relations, tails = triples.T
        return (relations * self.num_entities + heads) * self.num_entities + tails

    def _score_queries(self, queries: Tensor, tails: Tensor | slice) -> Tensor:
        graph, weights = self._get_graph(), dict(self.weights)
        return torch.cat(
            [
                compute_logits(torch, graph, weights, batch[:, 0], batch[:, 1], tails)
                for batch in queries.split(_QUERIES_PER_PASS)
            ]
        )

    def _get_graph(self) -> MessageGraph:
        device = str(self.device)
        if self._cached_graph is None or self._cached_graph[0] != (device, self.training):
            graph = build_message_graph(
                self._triples,
                self._counts - self._hidden_counts * self.training,
                self.num_entities,
                self.num_real_relations,
                self._symmetric_relations,
            )
            tensor_graph = MessageGraph(
                SparseMatrix(graph.gather, device),
                SparseMatrix(graph.scatter, device),
                torch.as_tensor(graph.row_types, device=device),
                torch.as_tensor(graph.log_degrees, device=device),
                SparseMatrix(graph.row_degrees, device),
            )
            self._cached_graph = (device, self.training), tensor_graph
        return self._cached_graph[1]


def _expand_triples(pairs: Tensor, candidates: Tensor, column: int) -> Tensor:
    """Return (n · k, 3) triples: each of (n, 2) `pairs` with its (k,) or (n, k) `candidates`."""
    columns = [pairs[:, :1], pairs[:, 1:]]
    columns.insert(column, candidates)
    return torch.stack(torch.broadcast_tensors(*columns), dim=-1).reshape(-1, 3)
