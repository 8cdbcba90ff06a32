"""Checks of a query's GeoSPARQL calls, for the mistakes that would leave a value unbound."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from pyoxigraph import Literal, RdfFormat, parse

from kg_core.errors import QueryError
from kg_store.rdf.namespaces import PREFIXES
from kg_store.sparql.diagnostics import suggest_name
from kg_store.sparql.spatial.functions import FUNCTIONS
from kg_store.sparql.spatial.literals import parse_geometry
from kg_store.sparql.spatial.signatures import SIGNATURES
from kg_store.sparql.spatial.units import get_unit_factor
from kg_store.sparql.tokens import Token, TokenTree, insert_texts, split_tokens


class Call(NamedTuple):
    name: str
    arguments: list[list[Token]]


def match_call(tokens: Sequence[Token]) -> Call | None:
    """Return the call, if `tokens` are exactly one call of a `geof:` function."""
    if len(tokens) != 2 or tokens[1].text != "(":
        return None
    if not (iri := tokens[0].iri or "").startswith(PREFIXES["geof"]):
        return None
    arguments = split_tokens(tokens[1].children, ",") if tokens[1].children else []
    return Call(iri.removeprefix(PREFIXES["geof"]), arguments)


def check_calls(tree: TokenTree) -> None:
    """Raise `QueryError` for an unknown function, a wrong argument count or an invalid constant."""
    for index, token in enumerate(tree.tokens):
        try:
            if call := match_call(tree.tokens[index : index + 2]):
                _check_call(call)
            elif token.kind == "string":
                _check_literal(tree.tokens[index : index + 3])
        except QueryError as error:
            raise QueryError(f"At {tree.describe_position(token.start)}: {error}") from None


def _check_call(call: Call) -> None:
    if call.name not in SIGNATURES:
        suggestion = suggest_name(call.name, SIGNATURES, "geof:")
        raise QueryError(f"geof:{call.name[:60]} is not supported.{suggestion}")
    parameters = SIGNATURES[call.name]
    if len(call.arguments) != len(parameters):
        message = (
            f"geof:{call.name} takes ({', '.join(parameters)}), got {len(call.arguments)} of them."
        )
        if parameters[len(call.arguments) :] == ("unit",):
            unit = "unit:M2" if call.name == "area" else "uom:metre"
            message += f" Add a unit such as {unit}, or call geof:metric{call.name.title()}."
        raise QueryError(message)
    if parameters[-1] == "unit" and len(call.arguments[-1]) == 1:
        unit_token = call.arguments[-1][0]
        if unit_token.kind != "variable":
            iri = unit_token.iri or unit_token.text.strip("\"'")
            get_unit_factor(iri, "area" if call.name == "area" else "length")


def _check_literal(tokens: Sequence[Token]) -> None:
    if len(tokens) == 3 and tokens[1].text == "^^":
        datatype = tokens[2].iri or ""
        if datatype.startswith(PREFIXES["geo"]):
            (quad,) = parse(f"<a:> <a:> {tokens[0].text}^^<{datatype}> .", RdfFormat.TURTLE)
            assert isinstance(quad.object, Literal)
            parse_geometry(quad.object)


def convert_arguments(tree: TokenTree) -> str:
    """Return the query, with `geof:asWKT` around each argument that Oxigraph might not read.

    Its own functions read only typed literals in CRS84.
    """
    names_crs = any("/def/crs/EPSG/" in token.text for token in tree.tokens)
    insertions = []
    for pair in pairwise(tree.tokens):
        if not (call := match_call(pair)) or call.name in FUNCTIONS:
            continue
        for parameter, argument in zip(SIGNATURES[call.name], call.arguments, strict=True):
            is_untyped = [token.kind for token in argument] == ["string"]
            is_empty = argument[0].kind == "string" and not argument[0].text.strip("\"' ")
            if parameter == "geometry" and (names_crs or is_untyped or is_empty):
                insertions.append((argument[0].start, f"<{PREFIXES['geof']}asWKT>("))
                insertions.append((argument[-1].end, ")"))
    return insert_texts(tree.query, insertions)
