"""A vectorised pass over SHACL shapes that finds the focus nodes that may violate them.

It can flag a conforming node, but never misses a violating one. Terms are N-Triples strings.
"""

import operator
from collections.abc import Iterator
from functools import cache

import polars as pl
from rdflib import RDF, RDFS, SH, XSD, Graph, Literal, URIRef
from rdflib.term import Node

TARGET_PREDICATES = (SH.targetClass, SH.targetObjectsOf)

_PAIR_SCHEMA = {"subject": pl.String, "object": pl.String}
_VALUE = pl.col("value")
_LEXICAL_FORMS = {
    XSD.integer: r"-?[0-9]{1,18}",
    XSD.double: r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?",
}
_COUNT_TESTS = {SH.minCount: operator.lt, SH.maxCount: operator.gt}
_RANGE_TESTS = {SH.minInclusive: operator.ge, SH.maxInclusive: operator.le}


class ShapeScreen:
    """Evaluates `shapes` on `triples`, which has the columns `subject`, `predicate` and `object`."""

    def __init__(self, shapes: Graph, triples: pl.DataFrame) -> None:
        self._shapes = shapes
        self._pairs = {
            predicate: pairs.unique()
            for (predicate,), pairs in triples.partition_by(
                "predicate", include_key=False, as_dict=True
            ).items()
        }
        self._select_instances = cache(self._compute_instances)

    def find_suspects(self, shape: Node) -> pl.DataFrame:
        """Return the column `focus`: the targets of the node shape `shape` that may violate it."""
        targets = [
            self._select_instances(rdf_class)
            for rdf_class in self._shapes.objects(shape, SH.targetClass)
        ] + [
            self._get_pairs(predicate).select(focus="object")
            for predicate in self._shapes.objects(shape, SH.targetObjectsOf)
        ]
        focus_nodes = pl.concat(targets).unique()
        failures = (rows.select("focus") for rows in self._iter_failures(shape, focus_nodes, []))
        return pl.concat([focus_nodes.clear(), *failures]).unique()

    def select_evidence(self, shape: Node, focus_nodes: pl.DataFrame) -> pl.DataFrame:
        """Return the triples that a validator reads to check `focus_nodes` against `shape`."""
        visited: list[pl.DataFrame] = []
        list(self._iter_failures(shape, focus_nodes, visited))
        hierarchy = self._get_pairs(RDFS.subClassOf)
        return pl.concat([*visited, _add_predicate(hierarchy, RDFS.subClassOf)])

    def _iter_failures(
        self, shape: Node, focus_nodes: pl.DataFrame, visited: list[pl.DataFrame]
    ) -> Iterator[pl.DataFrame]:
        start = focus_nodes.with_columns(value="focus")
        path = self._shapes.value(shape, SH.path)
        values = start if path is None else self._follow_path(start, path, visited)
        for parameter, argument in self._shapes.predicate_objects(shape):
            if parameter in (RDF.type, SH.path, SH.message, *TARGET_PREDICATES):
                continue
            if parameter == SH.property and path is None:
                yield from self._iter_failures(argument, focus_nodes, visited)
            elif parameter in _COUNT_TESTS:
                counts = focus_nodes.join(values.group_by("focus").len(), "focus", "left")
                fails = _COUNT_TESTS[URIRef(str(parameter))]
                yield counts.filter(fails(pl.col("len").fill_null(0), int(str(argument))))
            elif parameter == SH["class"]:
                nodes = values.select(focus="value", value="value").unique()
                self._follow_path(nodes, RDF.type, visited)
                instances = self._select_instances(argument).select(value="focus")
                yield values.join(instances, "value", "anti")
            elif parameter == SH.disjoint:
                others = self._follow_path(start, argument, visited)
                yield values.join(others, ["focus", "value"], "semi")
            elif parameter == SH.equals:
                others = self._follow_path(start, argument, visited)
                yield values.join(others, ["focus", "value"], "anti")
                yield others.join(values, ["focus", "value"], "anti")
            else:
                yield values.filter(~_build_value_test(parameter, argument).fill_null(False))

    def _follow_path(
        self, values: pl.DataFrame, path: Node, visited: list[pl.DataFrame]
    ) -> pl.DataFrame:
        """Replace each `value` by its values along `path`, and add the triples used to `visited`."""
        if (path, RDF.first, None) in self._shapes:
            for step in self._shapes.items(path):
                values = self._follow_path(values, step, visited)
            return values.unique()
        inverse = self._shapes.value(path, SH.inversePath)
        predicate = inverse or path
        if not isinstance(predicate, URIRef):
            raise NotImplementedError("Only predicate, inverse and sequence paths are supported.")
        source, target = ("object", "subject") if inverse else ("subject", "object")
        rows = self._get_pairs(predicate).join(values, left_on=source, right_on="value")
        visited.append(_add_predicate(rows, predicate))
        return rows.select("focus", value=target)

    def _compute_instances(self, rdf_class: Node) -> pl.DataFrame:
        classes: set[str] = set()
        added = {rdf_class.n3()}
        while added:
            classes |= added
            subclasses = self._get_pairs(RDFS.subClassOf).filter(pl.col("object").is_in(added))
            added = set(subclasses["subject"]) - classes
        types = self._get_pairs(RDF.type)
        return types.filter(pl.col("object").is_in(classes)).select(focus="subject")

    def _get_pairs(self, predicate: Node) -> pl.DataFrame:
        return self._pairs.get(predicate.n3(), pl.DataFrame(schema=_PAIR_SCHEMA))


def _add_predicate(pairs: pl.DataFrame, predicate: Node) -> pl.DataFrame:
    return pairs.select("subject", predicate=pl.lit(predicate.n3()), object="object")


def _build_value_test(parameter: Node, argument: Node) -> pl.Expr:
    """Return an expression that is true only where `value` certainly meets the constraint."""
    if parameter == SH.datatype:
        if argument == XSD.string:
            return _VALUE.str.ends_with('"')
        has_datatype = _VALUE.str.ends_with(f'"^^{argument.n3()}')
        if not str(argument).startswith(str(XSD)):
            return has_datatype
        return has_datatype & _VALUE.str.contains(f'^"{_LEXICAL_FORMS[URIRef(str(argument))]}"\\^')
    if parameter == SH.nodeKind and argument == SH.IRI:
        return _VALUE.str.starts_with("<")
    if parameter == SH.minLength and argument == Literal(1):
        return _VALUE.str.contains('^(<|"[^"])')
    if parameter == SH.pattern:
        return _VALUE.str.extract(r"^<([^\\]*)>$").str.contains(str(argument))
    if parameter in _RANGE_TESTS:
        is_number = pl.any_horizontal(_build_value_test(SH.datatype, t) for t in _LEXICAL_FORMS)
        number = _VALUE.str.split('"').list.get(1, null_on_oob=True).cast(pl.Float64, strict=False)
        return is_number & _RANGE_TESTS[URIRef(str(parameter))](number, float(str(argument)))
    raise NotImplementedError(f"The constraint {parameter.n3()} {argument.n3()} is not supported.")
