"""The settings of tuning, chosen on validation with the released test rows removed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kg_models.base import Amount, Count, Share, Width


@dataclass(frozen=True)
class BoostedConfig:
    folds: Count = 5
    """Each round holds out `1 / folds` of each brand's sites."""
    rounds: Count = 20
    """The number of holdouts. Sampling stops earlier at `MAX_LIST_COUNT` lists."""
    members: Count = 4
    hidden: tuple[Width, Width] = (64, 32)
    """With other widths than the pretrained ones, the networks start from random weights."""
    epochs: Count = 3
    learning_rate: Amount = 0.003
    weight_decay: Amount = 0.3
    dropout: Share = 0.1
    least_chain_sites: Count = 50
    """A city with fewer chain sites than this is not tuned."""
    rule: Mapping[str, float] = field(default_factory=dict)
    """Fixed linear weights by feature, to start from instead of the pretrained weights."""
    without: tuple[str, ...] = ()
    """Topics or single features to exclude, for an ablation."""
