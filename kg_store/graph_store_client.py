"""A client of the SPARQL 1.1 Graph Store Protocol."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import httpx
import stamina

from kg_core.errors import RemoteError
from kg_core.io.downloads import open_http_client
from kg_store.rdf.namespaces import ONTOLOGY_GRAPH
from kg_store.sparql.remote_endpoint import summarize_error_page

# Virtuoso 7.2.5 can deadlock on a larger body.
VIRTUOSO_MAX_BODY_BYTES = 8 << 20

_ATTEMPTS = 3
_TIMEOUT_SECONDS = 3600
_REMEDIES = {
    401: "Give --user, with the password in SITEKG_PUBLISH_PASSWORD.",
    403: "Give a --user who may write.",
}
_URL_REMEDY = "Give its Graph Store address, such as /store for Oxigraph."


@dataclass(frozen=True)
class GraphStoreClient:
    """With `max_body_bytes`, a graph is sent as one PUT and then POSTs of about that size."""

    http_client: httpx.Client
    url: httpx.URL
    max_body_bytes: int | None

    def replace_graph(self, graph: str, chunks: Iterable[bytes]) -> int:
        """Replace `graph` with chunks of N-Triples, and return the number of triples."""
        # Buffered whole before it is sent, so that a failed read never replaces a good graph.
        with tempfile.TemporaryFile() as file:
            triple_count = 0
            for chunk in chunks:
                file.write(chunk)
                triple_count += chunk.count(b"\n")
            byte_count = file.tell()
            file.seek(0)
            if self.max_body_bytes is None:
                self._send_request("PUT", graph, _RewindingBody(file), byte_count)
            while self.max_body_bytes and (offset := file.tell()) < byte_count:
                lines = file.read(self.max_body_bytes) + file.readline()
                self._send_request("POST" if offset else "PUT", graph, [lines], len(lines))
        return triple_count

    def _send_request(
        self, method: str, graph: str, body: Iterable[bytes], byte_count: int
    ) -> None:
        # N-Triples is also Turtle, which every server must read.
        headers = {"Content-Type": "text/turtle", "Content-Length": str(byte_count)}
        url = self.url.copy_set_param("graph", graph)
        try:
            # A graph is a set, so a retry adds nothing twice.
            for attempt in stamina.retry_context(
                _is_server_error, _ATTEMPTS, None, wait_jitter=0.1
            ):
                with attempt:
                    response = self.http_client.request(method, url, content=body, headers=headers)
                    response.raise_for_status()
        except httpx.HTTPStatusError as error:
            status, detail = (
                error.response.status_code,
                summarize_error_page(error.response.content),
            )
            raise RemoteError(
                f"{_remove_credentials(self.url)} refused {graph} with HTTP {status}"
                f"{detail and f' ({detail})'}. "
                + _REMEDIES.get(status, _URL_REMEDY if status < 500 else "See its log.")
            ) from None


@contextmanager
def connect_graph_store(
    url: httpx.URL, user: str | None, password: str
) -> Iterator[GraphStoreClient]:
    """Probe the server for its authentication scheme and its engine."""
    try:
        with open_http_client(_TIMEOUT_SECONDS, follow_redirects=False) as client:
            client.timeout = httpx.Timeout(_TIMEOUT_SECONDS, connect=10)
            headers = client.get(url.copy_set_param("graph", ONTOLOGY_GRAPH)).headers
            if user is not None:
                uses_digest = "digest" in headers.get("WWW-Authenticate", "").lower()
                client.auth = (httpx.DigestAuth if uses_digest else httpx.BasicAuth)(user, password)
            is_virtuoso = headers.get("Server", "").startswith("Virtuoso")
            yield GraphStoreClient(client, url, VIRTUOSO_MAX_BODY_BYTES if is_virtuoso else None)
    except httpx.HTTPError as error:
        raise RemoteError(
            f"Cannot reach {_remove_credentials(url)}: {error}. Check that it is running."
        ) from None
    except OSError as error:
        raise RemoteError(f"Cannot write a temporary file: {error.strerror}. Set TMPDIR.") from None


@dataclass(frozen=True)
class _RewindingBody:
    """A request body that can be sent again, after a failure or a Digest challenge."""

    file: IO[bytes]

    def __iter__(self) -> Iterator[bytes]:
        self.file.seek(0)
        return iter(lambda: self.file.read(1 << 20), b"")


def _is_server_error(error: BaseException) -> bool:
    return isinstance(error, httpx.HTTPStatusError) and error.response.is_server_error


def _remove_credentials(url: httpx.URL) -> httpx.URL:
    return url.copy_with(userinfo=b"")
