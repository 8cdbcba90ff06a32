"""The names of features.

A name is `topic/feature`. A feature that exists once per measure or category is named
`topic/feature/key`, where the key is the measure's name or the category's id. Saved weights use
these names. Settings and reason topics number the keys instead: `data0/rank`, `brand/family_0`.
"""

from collections import Counter
from collections.abc import Sequence

TOPICS = ("own", "rivals", "kindred", "companions", "peers", "activity", "surroundings", "size")
"""The reason topics of every city. Each measure adds one more."""

MEASURE_TOPIC = "data"
FAMILY_PREFIX = "brand/family/"


def format_measure_feature(statistic: str, measure_name: str) -> str:
    return f"{MEASURE_TOPIC}/{statistic}/{measure_name}"


def format_measure_topic(measure_index: int) -> str:
    return f"{MEASURE_TOPIC}{measure_index}"


def parse_measure_name(feature_name: str) -> str | None:
    """Return the measure that the feature is derived from, or None."""
    topic, _, *key = feature_name.split("/", 2)
    return key[0] if topic == MEASURE_TOPIC else None


def list_setting_names(feature_names: Sequence[str]) -> list[str]:
    """Return each feature's name in the settings `rule` and `without`. It starts with its topic."""
    counts: Counter[tuple[str, str]] = Counter()
    setting_names = []
    for name in feature_names:
        topic, feature, *key = name.split("/", 2)
        index = counts[topic, feature]
        counts[topic, feature] += 1
        if topic == MEASURE_TOPIC:
            setting_names.append(f"{format_measure_topic(index)}/{feature}")
        else:
            setting_names.append(f"{topic}/{feature}_{index}" if key else name)
    return setting_names
