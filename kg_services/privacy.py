"""Keeping user data out of what leaves the store."""

import logging

from kg_store.manifest import Build

log = logging.getLogger("sitekg")


def select_shareable_build(city: str, build: Build, include_private: bool) -> Build:
    """Return `build` without the user's datasets, unless `include_private`."""
    if include_private or not build.applied:
        return build
    log.info("Your own data in %s is left out. Give --include-private to include it.", city)
    return build.public_build
