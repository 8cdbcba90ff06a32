"""The elements of a group graph pattern, and the spatial conditions among its filters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from kg_store.rdf.namespaces import expand_curie
from kg_store.sparql.spatial.calls import match_call
from kg_store.sparql.spatial.signatures import INTERSECTION_TESTS
from kg_store.sparql.tokens import Token, collect_variables, iter_descendants, split_tokens

_CLAUSE_KEYWORDS = ("FILTER", "BIND", "VALUES", "OPTIONAL", "MINUS", "GRAPH", "LATERAL")
_ROUNDING_FUNCTIONS = ("ROUND", "FLOOR", "CEIL")
_AS_WKT = expand_curie("geo:asWKT")


@dataclass(eq=False)
class Element:
    """`kind` is a clause's keyword, `GROUP` for a subquery, group or union, or `TRIPLES`."""

    kind: str
    tokens: list[Token]

    @cached_property
    def variables(self) -> set[str]:
        """The variables that it mentions, and its labelled blank nodes, which also join."""
        blank_nodes = {t.text for t in iter_descendants(self.tokens) if t.kind == "blank"}
        return collect_variables(self.tokens) | blank_nodes

    def binds_stored_geometry(self, variable: str) -> bool:
        """Return whether every solution has `variable` as an object of `geo:asWKT`."""
        if self.kind == "GRAPH":
            inner = split_elements(self.tokens[-1].children)
            return any(element.binds_stored_geometry(variable) for element in inner)
        return self.kind == "TRIPLES" and _has_wkt_object(self.tokens, variable)


@dataclass(frozen=True)
class Condition:
    """True only if two geometries are within `radius + slack` of each other, in `unit`.

    No `radius` means 0, and no `unit` means metres. `bind` is the BIND that holds the call, if any.
    """

    geometries: list[list[Token]]
    radius: Sequence[Token] = ()
    unit: Sequence[Token] = ()
    slack: int = 0
    bind: Element | None = None


def split_elements(tokens: Sequence[Token]) -> list[Element]:
    """Split the content of a valid group. Return none for a subquery, or for unknown syntax."""
    elements: list[Element] = []
    is_open = False
    for token in tokens:
        if token.text == ".":
            is_open = False
        elif token.keyword in _CLAUSE_KEYWORDS:
            elements.append(Element(token.keyword, [token]))
            is_open = True
        elif token.keyword == "UNION" and elements:
            elements[-1].tokens.append(token)
            is_open = True
        elif is_open and not (token.text == "{" and elements[-1].kind == "TRIPLES"):
            element = elements[-1]
            element.tokens.append(token)
            is_open = token.text not in ("{(" if element.kind in ("FILTER", "BIND") else "{")
        else:
            elements.append(Element("GROUP" if token.text == "{" else "TRIPLES", [token]))
            is_open = token.text != "{"
    words = {t.keyword for element in elements if element.kind == "TRIPLES" for t in element.tokens}
    return elements if words <= {"", "A", "TRUE", "FALSE"} else []


def iter_conditions(elements: list[Element]) -> Iterator[Condition]:
    for element in elements:
        if element.kind == "FILTER":
            for conjunct in _iter_conjuncts(element.tokens[1:]):
                if condition := _match_condition(conjunct, elements):
                    yield condition


def select_connected(elements: Sequence[Element], variables: set[str]) -> list[Element]:
    """Return the elements that are linked to `variables` through shared variables, in order."""
    reached = set(variables)
    while added := set().union(*(e.variables for e in elements if e.variables & reached)) - reached:
        reached |= added
    return [element for element in elements if element.variables & reached]


def get_variable(tokens: Sequence[Token]) -> str | None:
    return f"?{tokens[0].text[1:]}" if [token.kind for token in tokens] == ["variable"] else None


def _has_wkt_object(tokens: Sequence[Token], variable: str) -> bool:
    if any(token.text in ("|", "!") for token in tokens):
        return False
    return any(
        (token.text == "[" and _has_wkt_object(token.children, variable))
        or (
            token.iri == _AS_WKT
            and (index == 0 or tokens[index - 1].text != "^")
            and get_variable(tokens[index + 1 : index + 2]) == variable
        )
        for index, token in enumerate(tokens)
        # At the start of a statement, the IRI would be a subject, followed by two more terms.
        if index > 0 or token.text == "[" or len(tokens) == 2
    )


def _strip_parentheses(tokens: Sequence[Token]) -> Sequence[Token]:
    while len(tokens) == 1 and tokens[0].text == "(":
        tokens = tokens[0].children
    return tokens


def _iter_conjuncts(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    tokens = _strip_parentheses(tokens)
    if any(token.text == "||" for token in tokens):
        return
    parts = split_tokens(tokens, "&&")
    if len(parts) == 1:
        yield tokens
    else:
        for part in parts:
            yield from _iter_conjuncts(part)


def _match_condition(tokens: Sequence[Token], elements: list[Element]) -> Condition | None:
    if (call := match_call(tokens)) and call.name in INTERSECTION_TESTS:
        return Condition(call.arguments)
    for operator in ("<", "<=", ">", ">="):
        if len(sides := split_tokens(tokens, operator)) == 2:
            smaller, larger = sides if "<" in operator else sides[::-1]
            return _match_distance(smaller, larger, elements)
    return None


def _match_distance(
    expression: Sequence[Token], radius: Sequence[Token], elements: list[Element]
) -> Condition | None:
    bind, slack = None, 0
    if variable := get_variable(_strip_parentheses(expression)):
        users = [e for e in elements if e.kind != "FILTER" and variable in e.variables]
        if not users or any(element.kind != "BIND" for element in users):
            return None
        bind = users[0]
        if get_variable(bind.tokens[1].children[-1:]) != variable:
            return None
        expression = bind.tokens[1].children[:-2]
    expression = _strip_parentheses(expression)
    if len(expression) == 2 and expression[0].keyword in _ROUNDING_FUNCTIONS:
        expression, slack = expression[1].children, 1
    if not (call := match_call(expression)) or call.name not in ("distance", "metricDistance"):
        return None
    unit = call.arguments[2] if call.name == "distance" else ()
    return Condition(call.arguments[:2], radius, unit, slack, bind)
