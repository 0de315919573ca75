"""The Muon optimizer (Jordan et al. 2024), batched over matrices of one shape.

torch's own handles one matrix at a time, which for so small a network costs more than a step.
"""

import torch
from more_itertools import map_reduce
from torch import Tensor

_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.05
_NEWTON_SCHULZ_STEPS, _COEFFICIENTS = 5, (3.4445, -4.775, 2.0315)


class BatchedMuon:
    """Updates `matrices` by their orthogonalized momentum, scaled to the size of Adam's update."""

    def __init__(self, matrices: list[Tensor]) -> None:
        self._groups = list(map_reduce(matrices, lambda matrix: matrix.shape).values())
        self._momenta = [torch.zeros_like(torch.stack(group)) for group in self._groups]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Apply the matrices' gradients."""
        for group, momentum in zip(self._groups, self._momenta, strict=True):
            gradient = torch.stack([matrix.grad for matrix in group])
            direction = gradient.lerp(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
            update = _orthogonalize(direction) * 0.2 * max(group[0].shape) ** 0.5
            update += _WEIGHT_DECAY * torch.stack(group)
            torch._foreach_sub_(group, update.unbind(), alpha=learning_rate)


def _orthogonalize(matrices: Tensor) -> Tensor:
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize(matrices.mT).mT
    linear, cubic, quintic = _COEFFICIENTS
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices
