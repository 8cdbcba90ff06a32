import pytest
from hypothesis import given

from kg_core.errors import QueryError
from kg_store.sparql.diagnostics import list_term_hints
from kg_store.sparql.example_queries import examples
from kg_store.sparql.query_validation import build_syntax_error, find_syntax_error, validate_query
from kg_store.sparql.tokens import tokenize_query
from tests.support.mutation import mutate_text


def get_error_message(query):
    try:
        validate_query(query)
    except QueryError as error:
        return str(error)
    return str(build_syntax_error(query, find_syntax_error(query)))


@pytest.mark.parametrize(
    ("query", "position", "fix"),
    [
        ("SELCT * { ?s ?p ?o }", "line 1, column 1", "Did you mean SELECT?"),
        ("SELECT * {\n  ?s ?p ?o FILTR (?s) }", "line 2, column 12", "Did you mean FILTER?"),
        ("SELECT * {\n  ?s ?p ?o\n", "line 2, column 11", "{ at line 1, column 10 is not closed"),
        ("ASK { FILTER (1 < 2 }", "line 1, column 21", "Add the missing )"),
        ("ASK { } }", "line 1, column 9", "closes nothing"),
        ("ASK { 'é' rdffs:label ?o }", "line 1, column 11", "Did you mean rdfs:?"),
        ("ASK { ?s foaf:name ?o }", "line 1, column 10", "PREFIX foaf: <IRI>"),
        ("ASK { ?s ?p 'text }", "line 1, column 13", "Add ' at its end"),
        ("ASK {\n ?s ?p ?o\n ?a ?b ?c }", "line 2, column 10", "Add '.'"),
        ("ASK {\n ?s a ?o\n rdfs:label ?c }", "line 2, column 9", "Add ';'"),
        ("ASK { FILTER (true AND false) }", "line 1, column 20", "write &&"),
        ("SELECT ?s (COUNT(*) AS ?n) { ?s ?p ?o }", "line 1", "GROUP BY"),
        ('SELCT * { ?c rdfs:label "Life Service" }', "line 1, column 1", "Did you mean SELECT?"),
        ('ASK { ?c rdfs:label "Life Service" ', "line 1, column 35", "Add the missing }"),
        ("ASK { ?service ?p }", "line 1", "at or just before"),
    ],
)
def test_syntax_error_has_position_and_fix(query, position, fix):
    message = get_error_message(query)
    assert position in message
    assert fix in message
    assert "SERVICE" not in message


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("skg:locatedAt", "skg:locatedAt, at line 1, column 10, is not in the ontology"),
        ("skg:brand", "Did you mean skg:Brand?"),
        ("<https://w3id.org/sitekg/ontology#nearby>", "Did you mean skg:nearBy?"),
        ("category:bookshop", "Did you mean category:book_shop?"),
        ("skg:hasBrand", "Write ^skg:brandOf."),
    ],
)
def test_term_that_cannot_match_has_hint(term, expected):
    (hint,) = list_term_hints(tokenize_query(f"ASK {{ ?s {term} ?o }}"))
    assert expected in hint


def test_declared_terms_strings_and_redefined_prefix_have_no_hint():
    queries = ["PREFIX skg: <a:> ASK { ?s skg:x 'category:x' } # category:y"]
    for query in queries + [example.query for example in examples()]:
        assert list_term_hints(tokenize_query(query)) == []


@given(mutate_text("BASE <a:/> PREFIX p: <b> SELECT * { <c> p:d [ skg:x '''e''' ] FILTER (1<2) }"))
def test_mutated_query_is_explained_with_position(query):
    list_term_hints(tokenize_query(query))
    assert "at line " in str(build_syntax_error(query, SyntaxError("error at 1:1: expected")))
