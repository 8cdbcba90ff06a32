"""Rewriting of spatial filters to use an index, which Oxigraph does not have.

One side of a filter, the anchor, is evaluated first. The geometries near it become a VALUES block
for the other side, the target. The filter stays, so the block only has to include every match.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import shapely
from pyoxigraph import Literal, QueryResultsFormat, QuerySolutions, Store

from kg_store.rdf.namespaces import expand_curie
from kg_store.sparql.spatial.geometry_index import GeometryIndex
from kg_store.sparql.spatial.literals import parse_geometry
from kg_store.sparql.spatial.patterns import (
    Condition,
    Element,
    get_variable,
    iter_conditions,
    select_connected,
    split_elements,
)
from kg_store.sparql.spatial.units import get_unit_factor
from kg_store.sparql.tokens import (
    Token,
    TokenTree,
    collect_variables,
    insert_texts,
    iter_descendants,
)

MAX_ANCHOR_COUNT = 10_000
MAX_VALUES_CHARACTERS = 32 << 20

# Either side can be the anchor. The first limit finds a side with few values without a scan.
_ANCHOR_LIMITS = (20, MAX_ANCHOR_COUNT)
_NONDETERMINISTIC_FUNCTIONS = ("RAND", "NOW", "UUID", "STRUUID", "BNODE", "SAMPLE")
_QUERY_FORMS = ("SELECT", "ASK", "CONSTRUCT", "DESCRIBE")
_MAX_LEADING_ROW_COUNT = 10_000
_CONSTANT = "?sitekg_constant"
_PARAMETERS = ("?sitekg_anchor", "?sitekg_radius", "?sitekg_unit")

_Insertion = tuple[int, str]


def build_store_index(store: Store) -> GeometryIndex:
    """Index every `geo:asWKT` value. The serializer writes them in CRS84, with no escapes."""
    query = f"SELECT DISTINCT ?wkt {{ ?geometry <{expand_curie('geo:asWKT')}> ?wkt }}"
    solutions = store.query(query, use_default_graph_as_union=True)
    assert isinstance(solutions, QuerySolutions)
    terms = (solutions.serialize(format=QueryResultsFormat.TSV) or b"").decode().splitlines()[1:]
    texts = np.array([term.split('"')[1] for term in terms], dtype=object)
    return GeometryIndex(terms, shapely.from_wkt(texts, on_invalid="ignore"))


class FilterRewriter:
    """`run_query` evaluates a SELECT query on the dataset of the query in `tree`."""

    def __init__(
        self,
        tree: TokenTree,
        run_query: Callable[[str], Any],
        get_store_index: Callable[[], GeometryIndex],
    ) -> None:
        self._tree, self._run_query, self._get_store_index = tree, run_query, get_store_index
        roots = tree.roots
        form_offset = next((token.start for token in roots if token.keyword in _QUERY_FORMS), 0)
        self._prologue = tree.query[:form_offset]
        self._dataset_clauses = " ".join(
            tree.get_text(roots[index : index + (3 if following.keyword == "NAMED" else 2)])
            for index, (token, following) in enumerate(pairwise(roots))
            if token.keyword == "FROM"
        )

    def rewrite_query(self) -> str:
        """Return an equivalent query. It is unchanged if no filter can use an index."""
        insertions = [
            insertion
            for group, graph, sees_outer_variables in _iter_groups(self._tree)
            if (elements := split_elements(group.children))
            for condition in iter_conditions(elements)
            if (insertion := self._plan_condition(condition, elements, graph, sees_outer_variables))
        ]
        return insert_texts(self._tree.query, insertions)

    def _plan_condition(
        self, condition: Condition, elements: list[Element], graph: str, sees_outer_variables: bool
    ) -> _Insertion | None:
        for limit in _ANCHOR_LIMITS:
            for anchor, target_tokens in (condition.geometries, condition.geometries[::-1]):
                target = get_variable(target_tokens)
                if not target or not (source := _find_source(elements, target)):
                    continue
                expressions = [anchor, condition.radius, condition.unit]
                keys = sorted(set().union(*map(collect_variables, expressions)))
                is_stored = source.binds_stored_geometry(target)
                if sees_outer_variables and (keys or not is_stored):
                    continue
                context = _select_context(elements, condition, set(keys), source)
                if context is None:
                    continue
                rows = self._evaluate_anchors(expressions, keys, context, graph, limit)
                if rows is None:
                    continue
                if len(rows) <= 1:
                    keys, context = [], []
                # With many anchors, fewer candidates repay the evaluation of the source.
                if is_stored and not keys:
                    index: GeometryIndex | None = self._get_store_index()
                else:
                    index = self._index_values(source, target, graph)
                if index and (values := _format_values(index, rows, keys, target, condition.slack)):
                    preceding = [source, *(e for e in context if e.kind != "FILTER")]
                    return max(element.tokens[-1].end for element in preceding), values
        return None

    def _evaluate_anchors(
        self,
        expressions: list[Sequence[Token]],
        keys: list[str],
        context: list[Element],
        graph: str,
        limit: int,
    ) -> list[tuple[Any, ...]] | None:
        """Return rows of `_PARAMETERS` and then `keys`, or None if they cannot serve as anchors."""
        tokens = [token for element in context for token in element.tokens]
        projection = [
            f"({self._tree.get_text(expression)} AS {name})" if expression else name
            for name, expression in zip(_PARAMETERS, expressions, strict=True)
        ]
        if not _is_deterministic([*tokens, *(token for part in expressions for token in part)]):
            return None
        solutions = self._select_distinct(" ".join([*projection, *keys]), context, graph, limit + 1)
        rows = [
            tuple(solution[name[1:]] for name in (*_PARAMETERS, *keys)) for solution in solutions
        ]
        has_unbound_key = any(None in row[len(_PARAMETERS) :] for row in rows)
        return None if has_unbound_key or len(rows) > limit else rows

    def _index_values(self, source: Element, variable: str, graph: str) -> GeometryIndex | None:
        if not _is_deterministic(source.tokens):
            return None
        terms = [solution[0] for solution in self._select_distinct(variable, [source], graph)]
        if not all(isinstance(term, Literal) for term in terms):
            return None
        geometries = np.array([parse_geometry(term) for term in terms], dtype=object)
        return GeometryIndex([str(term) for term in terms], geometries)

    def _select_distinct(
        self, projection: str, elements: list[Element], graph: str, limit: int = 0
    ) -> Any:
        pattern = " . ".join(self._tree.get_text(element.tokens) for element in elements)
        return self._run_query(
            f"{self._prologue} SELECT DISTINCT {projection} {self._dataset_clauses} "
            f"{{ {graph if elements else ''} {{ {pattern} }} }} {f'LIMIT {limit}' if limit else ''}"
        )


def _iter_groups(tree: TokenTree) -> Iterator[tuple[Token, str, bool]]:
    """Yield each brace group, its enclosing GRAPH clause, and whether it sees outer variables."""
    pending = [(tree.roots, "", False)]
    while pending:
        tokens, graph, sees_outer_variables = pending.pop()
        for index, token in enumerate(tokens):
            if not token.children:
                continue
            header = tokens[max(index - 2, 0) : index]
            is_graph = len(header) == 2 and header[0].keyword == "GRAPH"
            keyword = header[-1].keyword if header else ""
            scope = (
                tree.get_text(header) if is_graph else graph,
                sees_outer_variables or keyword in ("OPTIONAL", "EXISTS", "LATERAL"),
            )
            pending.append((token.children, *scope))
            if token.text == "{":
                yield token, *scope


def _find_source(elements: list[Element], variable: str) -> Element | None:
    """Return the element whose solutions have all the values of `variable`."""
    for element in elements:
        is_group = element.kind == "GROUP" and variable in element.variables
        if is_group or element.binds_stored_geometry(variable):
            return element
    return None


def _select_context(
    elements: list[Element], condition: Condition, keys: set[str], source: Element
) -> list[Element] | None:
    """Return elements that bind `keys` independently of `source`, or None if there are none."""
    if not keys:
        return []
    patterns = [e for e in elements if e.kind != "FILTER" and e is not condition.bind]
    context = select_connected(patterns, keys)
    is_complete = source not in context
    if not is_complete:
        # The shortest prefix that mentions every key, since the rest only multiplies its solutions.
        mentioned = accumulate((element.variables for element in patterns), operator.or_)
        count = next((n for n, names in enumerate(mentioned, 1) if keys <= names), 0)
        context = select_connected(patterns[:count], keys)
    variables = set().union(*(element.variables for element in context))
    if not keys <= variables or source in context:
        return None
    if condition.bind and get_variable(condition.bind.tokens[1].children[-1:]) in variables:
        return None
    filters = [e for e in elements if e.kind == "FILTER" and e.variables <= variables]
    return context + filters if is_complete else context


def _is_deterministic(tokens: Sequence[Token]) -> bool:
    return not any(t.keyword in _NONDETERMINISTIC_FUNCTIONS for t in iter_descendants(tokens))


def _format_values(
    index: GeometryIndex, rows: list[tuple[Any, ...]], keys: list[str], target: str, slack: int
) -> str | None:
    """Return the VALUES block of `keys` and `target`, or None if it would be too large."""
    lines, row_count, character_count = [], 0, 0
    for anchor, radius, unit, *key_terms in rows:
        if not isinstance(anchor, Literal):
            continue
        metres = (float(radius.value) if radius else 0) + slack
        metres *= get_unit_factor(unit.value) if unit else 1
        prefix = " ".join(map(str, key_terms[: len(keys)]))
        candidates = index.find_candidates(parse_geometry(anchor), metres).tolist()
        row_count += len(candidates)
        lines.append("".join(f"(0 {prefix} {index.terms[candidate]})" for candidate in candidates))
        if (character_count := character_count + len(lines[-1])) > MAX_VALUES_CHARACTERS:
            return None
    variables, limit = " ".join([*keys, target]), f"LIMIT {MAX_VALUES_CHARACTERS}"
    # Oxigraph may scan a bare block once for each solution, and it hashes a subquery. LIMIT keeps
    # it from moving the filter in here, where it would test geometries that the join discards.
    pattern = f"{{ SELECT * {{ VALUES ({_CONSTANT} {variables}) {{{''.join(lines)}}} }} {limit} }}"
    if not keys and row_count <= _MAX_LEADING_ROW_COUNT:
        # It starts with the pattern of least estimated size, and takes a triple pattern for 1,000
        # rows. It estimates a join at a thousandth of the product, so this one comes first.
        pattern += f" {{ SELECT * {{ VALUES {_CONSTANT} {{ 0 }} }} LIMIT 1 }}"
    return f" {{ SELECT {variables} {{ {pattern} }} }} "
