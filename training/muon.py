"""Muon for convolution weights: momentum whose update is made nearly orthogonal.

torch's own takes only matrices, and iterates in bfloat16, which most CPUs emulate slowly.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            # Those of one shape go together, or starting the many small operations would keep a GPU waiting.
            alike = defaultdict(list)
            for weight in group["params"]:
                if "velocity" not in self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
                alike[weight.shape].append(weight)
            for weights in alike.values():
                self._update(weights, group["lr"], group["weight_decay"])

    def _update(self, weights: list[Any], rate: float, decay: float) -> None:
        gradients, velocities = [each.grad for each in weights], [self.state[each]["velocity"] for each in weights]
        torch._foreach_lerp_(velocities, gradients, 1 - MOMENTUM)
        ahead = torch.stack(torch._foreach_lerp(gradients, velocities, MOMENTUM))
        updates = _orthogonalise(ahead.flatten(2)).reshape(ahead.shape)
        torch._foreach_mul_(weights, 1 - rate * decay)
        torch._foreach_sub_(weights, updates.unbind(), alpha=rate)


def _orthogonalise(matrices: Tensor) -> Tensor:
    rows, columns = matrices.shape[1:]
    if rows > columns:
        return _orthogonalise(matrices.mT).mT * float((rows / columns) ** 0.5)
    a, b, c = NEWTON_SCHULZ
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(5):
        gram = torch.bmm(matrices, matrices.mT)
        matrices = torch.baddbmm(matrices, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices
