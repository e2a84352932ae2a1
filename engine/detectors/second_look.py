"""Correcting and scoring merged boxes with a model's second network."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import onnxruntime

from ..boxes import Array, canonical

LOOKS_AT_ONCE = 256
TRUST = 0.75  # in the correction; the detector's own box errs in other ways, so a blend beats both
DOUBTFUL = (0.3, 0.8)  # scores at which a box is looked at once more, from its other end
HALF_TURN = np.array([0, 0, 0, 0, np.pi])


def look_again(session: onnxruntime.InferenceSession, weights: Sequence[float], pixels: Array, found: Array) -> Array:
    image = np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)

    def look(boxes: Array) -> Array:
        parts = np.split(boxes.astype(np.float32), range(LOOKS_AT_ONCE, len(boxes), LOOKS_AT_ONCE))
        return np.vstack([np.column_stack(session.run(None, {"image": image, "boxes": part})) for part in parts])

    def confidence(logits: Array) -> Array:
        first = found["score"].clip(1e-6, 1 - 1e-6)
        chances: Array = 1 / (1 + np.exp(-weights[0] * np.log(first / (1 - first)) - weights[1] * logits - weights[2]))
        return chances

    seen = look(found["box"]).astype(float)
    boxes, logits = seen[:, :5], seen[:, 5]
    if (doubtful := np.digitize(confidence(logits), DOUBTFUL) == 1).any():
        again = look(boxes[doubtful] + HALF_TURN)
        boxes[doubtful] = (boxes[doubtful] + again[:, :5] - HALF_TURN) / 2
        logits[doubtful] = (logits[doubtful] + again[:, 5]) / 2
    looked = found.copy()
    looked["box"], looked["score"] = canonical(TRUST * boxes + (1 - TRUST) * found["box"]), confidence(logits)
    return looked
