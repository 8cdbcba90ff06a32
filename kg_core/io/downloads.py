"""The HTTP client, and pinned files that are downloaded once and verified by checksum."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from kg_core.errors import DownloadError, InputError
from kg_core.io.atomic_write import open_atomic_write
from kg_core.progress import track_step

if TYPE_CHECKING:
    import httpx

USER_AGENT = "sitekg/0.1 (https://w3id.org/sitekg)"
MAX_BYTES = 200 << 20

_PROXY_VARIABLES = "ALL_PROXY, HTTPS_PROXY or HTTP_PROXY"


def get_cache_directory() -> Path:
    return Path(os.environ.get("SITEKG_CACHE") or platformdirs.user_cache_dir("sitekg"))


def get_user_agent() -> str:
    """Return `USER_AGENT`, with the operator's `SITEKG_CONTACT` in its comment if that is set."""
    contact = os.environ.get("SITEKG_CONTACT", "").strip()
    if not (contact.isascii() and contact.isprintable()) or set(contact) & set("()\\"):
        raise InputError(
            "SITEKG_CONTACT must be an email address or a URL in printable ASCII, "
            f"without parentheses, got {contact!r}."
        )
    return USER_AGENT.replace(")", f"; {contact})") if contact else USER_AGENT


@contextmanager
def open_http_client(timeout: float, follow_redirects: bool = True) -> Iterator["httpx.Client"]:
    """Yield a client with our User-Agent and the environment's proxy. `timeout` is in seconds.

    An invalid proxy setting or SOCKS reply raises `DownloadError`. httpx's errors propagate.
    """
    import httpx
    import socksio

    headers = {"User-Agent": get_user_agent()}
    try:
        client = httpx.Client(headers=headers, timeout=timeout, follow_redirects=follow_redirects)
    except (ValueError, httpx.InvalidURL):
        # The URL is omitted because it can contain a password.
        raise DownloadError(
            f"{_PROXY_VARIABLES} is not a supported proxy URL. "
            "Use http://, https://, socks5:// or socks5h://, followed by HOST:PORT."
        ) from None
    try:
        with client:
            yield client
    except socksio.SOCKSError as error:
        raise DownloadError(
            f"The proxy in {_PROXY_VARIABLES} sent an invalid SOCKS5 reply ({error}). "
            "Check its scheme and port."
        ) from None


def compute_blob_id(data: bytes) -> str:
    """Return git's object id for `data`, which is the checksum that a repository publishes."""
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def is_cached(path: Path, checksum: str) -> bool:
    return path.is_file() and compute_blob_id(path.read_bytes()) == checksum


def download_file(url: str, path: Path, checksum: str, hint: str) -> None:
    """Download `url` to `path` unless it is cached. `hint` is appended to error messages."""
    if is_cached(path, checksum):
        return
    import httpx

    data = bytearray()
    try:
        with open_http_client(timeout=30) as client, client.stream("GET", url) as response:
            if not response.is_success:
                raise DownloadError(f"{url} returned HTTP {response.status_code}. {hint}")
            size = int(response.headers.get("Content-Length", 0)) or None
            with track_step(f"Downloading {path.name}", size) as advance:
                reported_bytes = 0
                for chunk in response.iter_bytes():
                    data += chunk
                    if len(data) > MAX_BYTES:
                        break
                    advance(response.num_bytes_downloaded - reported_bytes)
                    reported_bytes = response.num_bytes_downloaded
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise DownloadError(f"Cannot download {url}: {error}. {hint}") from None
    if compute_blob_id(bytes(data)) != checksum:
        raise DownloadError(f"{url} does not match its pinned checksum. {hint}")
    write_cache_file(path, bytes(data))


def write_cache_file(path: Path, data: bytes) -> None:
    """Write `data` to `path` atomically. Raises `DownloadError` if the cache is not writable."""
    try:
        with open_atomic_write(path) as file:
            file.write(data)
    except OSError as error:
        raise DownloadError(
            f"Cannot write to the cache at {path.parent}: {error.strerror}. "
            "Set SITEKG_CACHE to a writable directory."
        ) from None
