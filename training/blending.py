"""Against overfitting: the weights halfway between the base and the tuned network (Wortsman et al.'s WiSE-FT).

With few labels, the halfway network does better on other scenes than either end. So it is the one kept, unless the
held-out ships show clearly that it gives up too much.
"""

from __future__ import annotations

from copy import deepcopy

import numpy as np

from .networks.network import Network
from .report import Scored
from .verdict import change_interval

TUNED_SHARE = 0.5
FAILING_AP50 = 0.3  # a base under this has little that is worth keeping
CLEAR_CLASS_GAIN = 0.02


def blended(base: Network, tuned: Network, tuned_share: float) -> Network:
    blend, start = deepcopy(tuned).cpu(), base.state_dict()
    for name, weights in blend.state_dict().items():
        if weights.is_floating_point():
            weights.lerp_(start[name], 1 - tuned_share)
    return blend


def tuned_is_clearly_better(before: Scored, halfway: Scored, tuned: Scored) -> bool:
    if before.tables["ap50"] < FAILING_AP50:
        return tuned.tables["ap50"] > halfway.tables["ap50"]
    interval = change_interval(halfway.ranking, tuned.ranking)
    return bool(interval and interval[0] > 0) or _class_ap50(tuned) > _class_ap50(halfway) + CLEAR_CLASS_GAIN


def _class_ap50(scored: Scored) -> float:
    """The mean over the classes, or 0 where there is only one."""
    classes = scored.tables["by_class"].values()
    return float(np.mean([scores["ap50"] for scores in classes])) if len(classes) > 1 else 0
