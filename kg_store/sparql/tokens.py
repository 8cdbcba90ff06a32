"""A query as tokens and bracketed groups, with their offsets in its text.

This serves messages and optimisation. `query_validation` decides what may run, without it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urljoin

from kg_store.rdf.namespaces import BASE, PREFIXES

CLOSING_BRACKETS = {"{": "}", "(": ")", "[": "]"}

_NAME = r"\w\u00b7\u0300-\u036f\u203f\u2040"
_IRI_CHARACTER = r"""[^<>"{}|^`\\\x00-\x20]"""
_LOCAL_CHARACTER = rf"(?:[{_NAME}:%-]|\\.)"
_TOKEN = re.compile(
    rf"""(?P<space>\s+|\#[^\n\r]*)
    |(?P<string>\"\"\"(?:[^"\\]|\\.|"(?!""))*+\"\"\"|'''(?:[^'\\]|\\.|'(?!''))*+'''
        |"(?:[^"\\\n\r]|\\.)*+"|'(?:[^'\\\n\r]|\\.)*+')
    |(?P<unterminated>["'].*)
    |(?P<iri><(?!{_IRI_CHARACTER}*&&)(?:{_IRI_CHARACTER}|\\[uU])*+>)
    |(?P<variable>[?$][{_NAME}]+)
    |(?P<blank>_:[{_NAME}-]+(?:\.+[{_NAME}-]+)*)
    |(?P<language>@[a-zA-Z][a-zA-Z0-9-]*)
    |(?P<number>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    |(?P<name>(?:[^\W\d][{_NAME}.-]{{0,100}})?:(?:{_LOCAL_CHARACTER}|\.+(?={_LOCAL_CHARACTER}))*+)
    |(?P<word>\w+)
    |(?P<symbol>&&|\|\||[<>!]=|\^\^|.)""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(slots=True, eq=False)
class Token:
    """A lexical token. An opening bracket has `children`, and its `end` is that of its group."""

    kind: str
    text: str
    start: int
    end: int
    iri: str | None = None
    """The absolute IRI of an IRI reference, or of a name whose prefix is declared."""
    children: list["Token"] = field(default_factory=list)

    @property
    def keyword(self) -> str:
        return self.text.upper() if self.kind == "word" else ""


@dataclass
class TokenTree:
    query: str
    tokens: list[Token]
    """Every token, in text order."""
    roots: list[Token]
    prefixes: dict[str, str]
    unmatched_brackets: list[Token]
    """The open brackets at the first mismatch, followed by the closing one if there is one."""

    def get_text(self, tokens: Sequence[Token]) -> str:
        return self.query[tokens[0].start : tokens[-1].end]

    def describe_position(self, offset: int) -> str:
        line = self.query.count("\n", 0, offset) + 1
        column = offset - self.query.rfind("\n", 0, offset)
        return f"line {line}, column {column}"


def tokenize_query(query: str) -> TokenTree:
    """Tokenize any text, whether or not it is valid SPARQL."""
    tokens = [
        Token(str(match.lastgroup), match[0], *match.span())
        for match in _TOKEN.finditer(query)
        if match.lastgroup != "space"
    ]
    tree = TokenTree(query, tokens, [], _resolve_iris(tokens), [])
    open_brackets: list[Token] = []
    for token in tokens:
        if token.text in CLOSING_BRACKETS.values():
            if not open_brackets or CLOSING_BRACKETS[open_brackets[-1].text] != token.text:
                open_brackets.append(token)
                break
            open_brackets.pop().end = token.end
            continue
        (open_brackets[-1].children if open_brackets else tree.roots).append(token)
        if token.text in CLOSING_BRACKETS:
            open_brackets.append(token)
    tree.unmatched_brackets = open_brackets
    return tree


def _resolve_iris(tokens: list[Token]) -> dict[str, str]:
    base, prefixes = BASE, dict(PREFIXES)
    for index, token in enumerate(tokens):
        if token.kind == "name":
            prefix, _, local_name = token.text.partition(":")
            if prefix in prefixes:
                token.iri = prefixes[prefix] + local_name.replace("\\", "")
        elif token.kind == "iri":
            token.iri = token.text[1:-1]
            if ":" not in token.iri:
                path, separator, fragment = token.iri.partition("#")
                with suppress(ValueError):  # The parser reports an invalid IRI.
                    token.iri = urljoin(base, path) + separator + fragment
            if index > 0 and tokens[index - 1].keyword == "BASE":
                base = token.iri
            elif index > 1 and tokens[index - 2].keyword == "PREFIX":
                prefixes[tokens[index - 1].text.removesuffix(":")] = token.iri
    return prefixes


def split_tokens(tokens: Sequence[Token], separator: str) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token.text == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def iter_descendants(tokens: Iterable[Token]) -> Iterator[Token]:
    """Yield `tokens` and everything inside their brackets, in no particular order."""
    pending = list(tokens)
    while pending:
        yield (token := pending.pop())
        pending += token.children


def collect_variables(tokens: Iterable[Token]) -> set[str]:
    return {f"?{token.text[1:]}" for token in iter_descendants(tokens) if token.kind == "variable"}


def insert_texts(query: str, insertions: Iterable[tuple[int, str]]) -> str:
    """Return `query` with each text inserted at its offset."""
    parts, start = [], 0
    for offset, text in sorted(insertions, key=lambda insertion: insertion[0]):
        parts += [query[start:offset], text]
        start = offset
    return "".join(parts) + query[start:]
