"""Static checks of a query.

No pattern can tell a keyword from the same letters in a string, an IRI or a comment, and
Oxigraph has no call that only parses. So a copy with the word misspelt runs on an empty store.
Misspelling invalidates only a keyword: the copy fails to parse exactly if the query has one.
"""

import re

import pyoxigraph

from kg_core.errors import QueryError
from kg_store.rdf.namespaces import BASE, PREFIXES
from kg_store.sparql.diagnostics import explain_syntax_error
from kg_store.sparql.tokens import tokenize_query

_SERVICE = re.compile("service", re.IGNORECASE)
_MISSPELT_SERVICE = "seqvice"
_SERVICE_CLAUSE = re.compile(r"service(\s*silent)?", re.IGNORECASE)
_FROM = re.compile("from", re.IGNORECASE)
_UPDATE = re.compile(
    r"(?:\s|#[^\n]*\n|prefix[^<]*<[^>]*>|base\s*<[^>]*>)*+"
    r"(insert|delete|load|clear|drop|create|add|move|copy|with)\b",
    re.IGNORECASE,
)

READ_ONLY_MESSAGE = (
    "This endpoint is read-only: it takes SELECT, ASK, CONSTRUCT and DESCRIBE, not updates."
)


def validate_query(query: str) -> None:
    """Refuse an update, and any query that could send a request."""
    if _UPDATE.match(query):
        raise QueryError(READ_ONLY_MESSAGE)
    if not _SERVICE.search(query):
        return
    if _MISSPELT_SERVICE in query.lower():
        # A prefix declared under the misspelling could make the copy read a keyword as a name.
        raise QueryError(f"SERVICE is not allowed, nor {_MISSPELT_SERVICE!r} beside that word.")
    if error := find_syntax_error(_misspell_keyword(_SERVICE, query)):
        as_graph = _SERVICE_CLAUSE.sub(lambda clause: "GRAPH".ljust(len(clause[0])), query)
        has_keyword = any(_SERVICE.match(token.keyword) for token in tokenize_query(query).tokens)
        if has_keyword or _is_valid(as_graph):
            raise QueryError(
                "SERVICE is not allowed, since it would send a request to another server."
            )
        raise build_syntax_error(query, error)


def build_syntax_error(query: str, error: SyntaxError) -> QueryError:
    return QueryError(explain_syntax_error(query, error, _is_valid))


def _is_valid(query: str) -> bool:
    """Return whether `query` parses and has no SERVICE clause, without running one."""
    if _MISSPELT_SERVICE in query.lower():
        return False
    return not find_syntax_error(_misspell_keyword(_SERVICE, query))


def has_dataset_clause(query: str) -> bool:
    """Return whether a query that passed `validate_query` has a FROM clause."""
    return bool(_FROM.search(query) and find_syntax_error(_misspell_keyword(_FROM, query)))


def _misspell_keyword(word: re.Pattern[str], query: str) -> str:
    # The third letter, since the first two can end an escape such as \f or %2F.
    def replace_third_letter(match: re.Match[str]) -> str:
        return match[0][:2] + ("Q" if match[0][2].isupper() else "q") + match[0][3:]

    return word.sub(replace_third_letter, query)


def find_syntax_error(query: str) -> SyntaxError | None:
    try:
        pyoxigraph.Store().query(query, base_iri=BASE, prefixes=PREFIXES)
    except SyntaxError as error:
        return error
    except RuntimeError:
        pass  # It parsed. The real execution reports this error, such as an unknown function.
    return None
