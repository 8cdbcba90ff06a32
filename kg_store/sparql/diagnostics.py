"""The position and likely fix of a syntax error, and hints for a valid query that matches nothing.

Oxigraph reports the furthest offset that its parser tried, which is often past the mistake.
"""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import cache
from itertools import islice, pairwise

from pyoxigraph import RdfFormat, parse

from kg_core.taxonomy import load_taxonomy, read_ontology_file
from kg_store.rdf.namespaces import PREFIXES, abbreviate_iri, expand_curie
from kg_store.sparql.tokens import CLOSING_BRACKETS, Token, TokenTree, tokenize_query

MAX_HINT_COUNT = 5

_KEYWORDS = """
    SELECT CONSTRUCT DESCRIBE ASK BASE PREFIX VERSION DISTINCT REDUCED AS FROM NAMED WHERE GROUP BY
    HAVING ORDER ASC DESC LIMIT OFFSET VALUES UNDEF OPTIONAL GRAPH BIND MINUS UNION FILTER LATERAL
    NOT IN EXISTS A TRUE FALSE COUNT SUM MIN MAX AVG SAMPLE GROUP_CONCAT SEPARATOR STR LANG LANGDIR
    LANGMATCHES DATATYPE BOUND IRI URI BNODE RAND ABS CEIL FLOOR ROUND CONCAT SUBSTR STRLEN REPLACE
    UCASE LCASE ENCODE_FOR_URI CONTAINS STRSTARTS STRENDS STRBEFORE STRAFTER YEAR MONTH DAY HOURS
    MINUTES SECONDS TIMEZONE TZ NOW UUID STRUUID MD5 SHA1 SHA256 SHA384 SHA512 COALESCE IF STRLANG
    STRLANGDIR STRDT SAMETERM ISIRI ISURI ISBLANK ISLITERAL ISNUMERIC ISTRIPLE HASLANG HASLANGDIR
    REGEX TRIPLE SUBJECT PREDICATE OBJECT ADJUST
""".split()  # noqa: SIM905
_OPERATOR_BY_WORD = {"AND": "&&", "OR": "||"}
_PARSER_MESSAGE = re.compile(r"error at (\d+):(\d+): (.*)", re.DOTALL)
_MAX_REPAIR_ATTEMPTS = 4
_MAX_QUOTED_CHARACTERS = 60

_Diagnosis = tuple[int, str]
"""An offset in the query, and the cause with its fix."""


def explain_syntax_error(query: str, error: SyntaxError, is_valid: Callable[[str], bool]) -> str:
    """Return the message for `error`. `is_valid` tells whether a repaired query parses."""
    tree = tokenize_query(query)
    offset, detail = len(query), str(error)
    if match := _PARSER_MESSAGE.match(detail):
        preceding_lines = query.split("\n")[: int(match[1]) - 1]
        offset, detail = (
            sum(len(line) + 1 for line in preceding_lines) + int(match[2]) - 1,
            match[3],
        )
    offset, cause = (
        _find_invalid_token(tree)
        or _find_unmatched_bracket(tree)
        or _find_missing_separator(tree, offset, is_valid)
        or (offset, _summarize_parser_message(detail))
    )
    return f"The query is not valid SPARQL at {tree.describe_position(offset)}: {cause}"


def _find_invalid_token(tree: TokenTree) -> _Diagnosis | None:
    for token in tree.tokens:
        text = token.text[:_MAX_QUOTED_CHARACTERS]
        if token.kind == "unterminated":
            return token.start, f"the string is not closed. Add {text[0]} at its end."
        if token.kind == "name" and (prefix := text.partition(":")[0]) not in tree.prefixes:
            suggestion = suggest_name(f"{prefix}:", [f"{name}:" for name in tree.prefixes])
            return token.start, (
                f"the prefix {prefix}: is not declared.{suggestion} "
                f"Declare a prefix as PREFIX {prefix}: <IRI>."
            )
        if token.keyword in _OPERATOR_BY_WORD:
            return token.start, f"write {_OPERATOR_BY_WORD[token.keyword]} instead of {text}."
        if token.keyword and token.keyword not in _KEYWORDS:
            return token.start, f"{text} is not a keyword." + (
                suggest_name(text, _KEYWORDS)
                or " A variable needs ?, a string needs quotes, and a term needs a prefix."
            )
    return None


def _find_unmatched_bracket(tree: TokenTree) -> _Diagnosis | None:
    if not tree.unmatched_brackets:
        return None
    *outer, last = tree.unmatched_brackets
    if last.text in CLOSING_BRACKETS:
        opening, offset = last, len(tree.query.rstrip())
    elif outer:
        opening, offset = outer[-1], last.start
    else:
        return (
            last.start,
            f"this {last.text} closes nothing. Remove it, or add its opening bracket.",
        )
    return offset, (
        f"the {opening.text} at {tree.describe_position(opening.start)} is not closed. "
        f"Add the missing {CLOSING_BRACKETS[opening.text]}."
    )


def _find_missing_separator(
    tree: TokenTree, offset: int, is_valid: Callable[[str], bool]
) -> _Diagnosis | None:
    """Try a separator at the last few line ends before `offset`."""
    query = tree.query
    line_ends = [
        token.start + len(token.text)
        for token, following in pairwise(tree.tokens)
        if following.start <= offset and "\n" in query[token.start : following.start]
    ]
    for end in islice(reversed(line_ends), _MAX_REPAIR_ATTEMPTS):
        for separator in ".;":
            if is_valid(f"{query[:end]} {separator}{query[end:]}"):
                return end, f"the pattern is not terminated. Add '{separator}' after it."
    return None


def _summarize_parser_message(detail: str) -> str:
    if "variable that is unbound" in detail:
        return "a selected variable is neither grouped nor aggregated. Add it to GROUP BY."
    # The parser lists character classes, and keywords that merely have the same length.
    if symbols := re.findall(r'"([^\w\s"\\]{1,2})"', detail):
        return f"expected one of {' '.join(symbols[:12])} at or just before this position."
    return f"check the text at or just before this position ({' '.join(detail.split())[:120]})."


def list_term_hints(tree: TokenTree) -> list[str]:
    """Return a hint for each `skg:` or `category:` term that cannot match a stored triple."""
    namespaces = PREFIXES["skg"], PREFIXES["category"]
    tokens: dict[str, Token] = {}
    for token in tree.tokens:
        if token.iri and token.iri.startswith(namespaces) and token.iri not in namespaces:
            tokens.setdefault(abbreviate_iri(token.iri), token)
    inverses: dict[str, str | None] = {}
    for prefix in {term.partition(":")[0] for term in tokens}:
        inverses |= _load_term_inverses(prefix)
    unmatched_terms = [term for term in tokens if inverses.get(term, term) is not None]
    hints = []
    for term in unmatched_terms[:MAX_HINT_COUNT]:
        subject = (
            f"{term[:_MAX_QUOTED_CHARACTERS]}, at {tree.describe_position(tokens[term].start)},"
        )
        if term in inverses:
            hints.append(f"{subject} is inferred and not stored. Write ^{inverses[term]}.")
        else:
            prefix, _, local_name = term.partition(":")
            names = [name.partition(":")[2] for name in inverses if name.startswith(prefix)]
            suggestion = suggest_name(local_name, names, f"{prefix}:")
            hints.append(f"{subject} is not in the ontology, so it matches nothing.{suggestion}")
    return hints


@cache
def _load_term_inverses(prefix: str) -> dict[str, str | None]:
    """Return the terms declared under `prefix`, each with the stored property that it inverts."""
    if prefix == "category":
        return {f"category:{category.id}": None for category in load_taxonomy()}
    inverses: dict[str, str | None] = {}
    for quad in parse(read_ontology_file("sitekg.ttl"), RdfFormat.TURTLE):
        term, value = (abbreviate_iri(str(node)[1:-1]) for node in (quad.subject, quad.object))
        inverses.setdefault(term, None)
        if quad.predicate.value == expand_curie("owl:inverseOf"):
            inverses[term] = value
    return inverses


def suggest_name(name: str, candidates: Iterable[str], prefix: str = "") -> str:
    by_key = {candidate.lower(): candidate for candidate in candidates}
    matches = get_close_matches(name[:_MAX_QUOTED_CHARACTERS].lower(), by_key, n=1, cutoff=0.65)
    return f" Did you mean {prefix}{by_key[matches[0]]}?" if matches else ""
