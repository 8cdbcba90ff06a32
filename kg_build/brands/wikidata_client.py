"""A cached client for Wikidata's `wbgetentities`."""

import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from time import time
from typing import TYPE_CHECKING, Any

from kg_build.brands.name_keys import is_wikidata_id
from kg_core.errors import DownloadError
from kg_core.io.downloads import get_cache_directory, open_http_client, write_cache_file
from kg_core.progress import track_step

if TYPE_CHECKING:
    import httpx

BATCH_SIZE = 50
MAX_ATTEMPTS = 6
CACHE_TTL_DAYS = 30
MAX_RETRY_DELAY_SECONDS = 120

_API_URL = "https://www.wikidata.org/w/api.php"
_DEFAULT_RETRY_DELAY_SECONDS = 5
_RETRY_STATUS_CODES = (429, 502, 503, 504)
_OWNED_BY, _PARENT, _SUBSIDIARY = "P127", "P749", "P355"
_END_TIME, _PROPORTION = "P582", "P1107"
_PERCENT = "http://www.wikidata.org/entity/Q11229"
# BlackRock, Vanguard, State Street and Capital Group have a stake in most listed companies.
_FUND_MANAGERS = {"Q219635", "Q849363", "Q2037125", "Q505275"}

# Without a handler, logging prints the bare event name of every retry to stderr.
logging.getLogger("stamina").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Item:
    """The cached part of an entity. `id` is the redirect target. Links are the current ones."""

    id: str
    missing: bool = False
    labels: dict[str, str] = field(default_factory=dict)
    aliases: dict[str, list[str]] = field(default_factory=dict)
    owners: list[str] = field(default_factory=list)
    subsidiaries: list[str] = field(default_factory=list)


class WikidataClient:
    """Fetches items through the disk cache. After a failure it sends no more requests.

    `expired_ids` lists the items that were served from expired cache entries after a failure.
    """

    def __init__(self, offline: bool) -> None:
        self.expired_ids: list[str] = []
        self._offline = offline
        self._directory = get_cache_directory() / "wikidata"
        self._failure: DownloadError | None = None

    def fetch_items(self, ids: Iterable[str]) -> dict[str, Item]:
        """Return items by requested id. Offline, uncached items are omitted.

        Raises `DownloadError` if the service fails and an item is not cached at all.
        """
        items, pending_ids = {}, []
        for item_id in sorted(set(filter(is_wikidata_id, ids))):
            item, is_fresh = self._read_cache(item_id)
            if item:
                items[item_id] = item
            if not is_fresh and not self._offline:
                pending_ids.append(item_id)
        # Uncached items go first, so that a later failure can fall back on the cache.
        pending_ids.sort(key=items.__contains__)
        downloaded: dict[str, Item] = {}
        if pending_ids and not self._failure:
            try:
                for item_id, item in self._download_items(pending_ids):
                    downloaded[item_id] = item
            except DownloadError as error:
                self._failure = error
        items |= downloaded
        if self._failure:
            if any(item_id not in items for item_id in pending_ids):
                raise self._failure
            self.expired_ids += [item_id for item_id in pending_ids if item_id not in downloaded]
        return items

    def _read_cache(self, item_id: str) -> tuple[Item | None, bool]:
        """Return the cached item, or None if it is absent or corrupt, and whether it is fresh."""
        path = self._directory / f"{item_id}.json"
        try:
            values = json.loads(path.read_bytes())
            item = Item(**{column.name: values[column.name] for column in fields(Item)})
            return item, time() - path.stat().st_mtime < CACHE_TTL_DAYS * 86400
        except (OSError, ValueError, TypeError, KeyError):
            return None, False

    def _download_items(self, ids: list[str]) -> Iterator[tuple[str, Item]]:
        with (
            open_http_client(timeout=60) as client,
            track_step("Querying Wikidata", len(ids)) as advance,
        ):
            for start in range(0, len(ids), BATCH_SIZE):
                batch = ids[start : start + BATCH_SIZE]
                for item_id, item in _request_items(client, batch):
                    content = json.dumps(asdict(item)).encode()
                    write_cache_file(self._directory / f"{item_id}.json", content)
                    yield item_id, item
                advance(len(batch))


def _request_items(client: "httpx.Client", ids: list[str]) -> Iterator[tuple[str, Item]]:
    body = _request_json(client, ids)
    if body.get("error", {}).get("code") == "no-such-entity":
        # An id that was never issued fails its whole batch, so bisection isolates it.
        if len(ids) == 1:
            yield ids[0], Item(ids[0], missing=True)
        else:
            yield from _request_items(client, ids[: len(ids) // 2])
            yield from _request_items(client, ids[len(ids) // 2 :])
        return
    try:
        entities = dict(body["entities"])
        entities |= {e["redirects"]["from"]: e for e in entities.values() if "redirects" in e}
        items = {key: _parse_entity(entities[key]) for key in ids if key in entities}
    except (KeyError, TypeError, ValueError, AttributeError):
        raise _make_error(str(body.get("error") or "unexpected response format")[:200]) from None
    if not items:
        raise _make_error(f"the response omits {ids[0]}")
    yield from items.items()
    # An id and a redirect to it can be returned as one entity.
    if omitted_ids := [item_id for item_id in ids if item_id not in items]:
        yield from _request_items(client, omitted_ids)


def _request_json(client: "httpx.Client", ids: list[str]) -> dict[str, Any]:
    import httpx
    import stamina

    # No `maxlag`: it includes the query service's lag, which this read does not depend on.
    parameters = {
        "action": "wbgetentities",
        "ids": "|".join(ids),
        "props": "labels|aliases|claims",
        "format": "json",
    }
    url = os.environ.get("SITEKG_WIKIDATA_URL", _API_URL)

    @stamina.retry(on=_get_retry_delay, attempts=MAX_ATTEMPTS, timeout=None)
    def send_request() -> httpx.Response:
        return client.get(url, params=parameters).raise_for_status()

    try:
        body = dict(send_request().json())
        return body | {"error": dict(body.get("error", {}))}
    except httpx.HTTPStatusError as error:
        status_code = error.response.status_code
        hint = " (set SITEKG_CONTACT to your email address)" if status_code in (403, 429) else ""
        raise _make_error(f"HTTP {status_code}{hint}") from None
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, TypeError) as error:
        raise _make_error(str(error) or type(error).__name__) from None


def _get_retry_delay(error: BaseException) -> float | bool:
    """Return the seconds that `Retry-After` asks for, or False if `error` is not retried."""
    import httpx

    if not isinstance(error, httpx.HTTPStatusError):
        return False
    delay = _parse_retry_after(error.response.headers.get("Retry-After", "").strip())
    is_transient = error.response.status_code in _RETRY_STATUS_CODES
    return delay if is_transient and delay <= MAX_RETRY_DELAY_SECONDS else False


def _parse_retry_after(header: str) -> float:
    """Return the delay in seconds. `header` is a number of seconds or an HTTP date."""
    if header.isdecimal():
        return float(header)
    try:
        return max(0.0, (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        return float(_DEFAULT_RETRY_DELAY_SECONDS)


def _make_error(cause: str) -> DownloadError:
    return DownloadError(
        f"The request to Wikidata failed: {cause}. Retry, which reuses the items already "
        "downloaded, or build with --offline, which uses only cached names and owners."
    )


def _parse_entity(entity: Mapping[str, Any]) -> Item:
    if "missing" in entity:
        return Item(entity["id"], missing=True)
    # An empty map can be serialized as an empty list.
    claims, labels, aliases = (dict(entity.get(k) or {}) for k in ("claims", "labels", "aliases"))
    shareholders = _get_current_shares(claims, _OWNED_BY)
    # Owners with no stated share are minority shareholders, unless there are at most two.
    default_share = 0.5 if len(shareholders) <= 2 else 0
    owners = [
        owner
        for owner, share in shareholders.items()
        if (default_share if share is None else share) >= 0.5 and owner not in _FUND_MANAGERS
    ]
    return Item(
        id=entity.get("redirects", {}).get("to", entity["id"]),
        labels={language: label["value"] for language, label in labels.items()},
        aliases={language: [a["value"] for a in values] for language, values in aliases.items()},
        owners=sorted({*owners, *_list_controlling_links(claims, _PARENT)}),
        subsidiaries=_list_controlling_links(claims, _SUBSIDIARY),
    )


def _list_controlling_links(claims: Mapping[str, Any], property_id: str) -> list[str]:
    shares = _get_current_shares(claims, property_id)
    return sorted(item for item, share in shares.items() if share is None or share >= 0.5)


def _get_current_shares(claims: Mapping[str, Any], property_id: str) -> dict[str, float | None]:
    """Return the items of a property's best-ranked, unended claims, with any stated share."""
    valid = [claim for claim in claims.get(property_id, []) if claim.get("rank") != "deprecated"]
    shares = {}
    for claim in [claim for claim in valid if claim.get("rank") == "preferred"] or valid:
        qualifiers = claim.get("qualifiers") or {}
        value = claim["mainsnak"].get("datavalue", {}).get("value")
        # An end time of `novalue` states that the claim has not ended.
        has_ended = any(snak.get("snaktype") != "novalue" for snak in qualifiers.get(_END_TIME, ()))
        if value and not has_ended:
            amount = qualifiers.get(_PROPORTION, [{}])[0].get("datavalue", {}).get("value")
            share = None
            if amount:
                share = float(amount["amount"]) / (100 if amount.get("unit") == _PERCENT else 1)
            shares[value.get("id") or f"Q{value['numeric-id']}"] = share
    return {item: share for item, share in shares.items() if is_wikidata_id(item)}
