"""SOAP (Vyas et al., arXiv 2409.11321): Adam in the eigenvectors of each layer's gradients.

An answer must be right to a hundredth of its range, and Adam is slower to make a network that precise.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.9, 0.99
_REFRESH = 20  # steps between updates of the eigenvectors


class Soap(torch.optim.Optimizer):
    def __init__(self, params: Iterable[Any], lr: float, max_lr: float | None = None) -> None:
        super().__init__(params, {"lr": lr})
        self.max_lr = max_lr  # apart from the groups, which loading a state replaces

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"max_lr": self.max_lr}

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            rate = group["lr"] if self.max_lr is None else min(group["lr"], self.max_lr)
            for parameter in group["params"]:
                if parameter.grad is not None:
                    parameter.sub_(_direction(parameter.grad, self.state[parameter]), alpha=rate)


def _direction(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    if not state:
        state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
    state["step"] += 1
    mean, is_matrix = state["mean"].lerp_(gradient, 1 - _MOMENTUM), gradient.ndim == 2
    if is_matrix:
        left, right = _basis(gradient, state, "left"), _basis(gradient.T, state, "right")
        gradient, mean = left.T @ gradient @ right, left.T @ mean @ right
    square = state["square"].lerp_(gradient.square(), 1 - _MEMORY)
    unbiasing = (1 - _MEMORY ** state["step"]) ** 0.5 / (1 - _MOMENTUM ** state["step"])
    # Clamped, since the squares lag behind a change of the eigenvectors.
    direction: Tensor = (mean * unbiasing / (square.sqrt() + 1e-8)).clamp_(-1, 1)
    return left @ direction @ right.T if is_matrix else direction


def _basis(gradient: Tensor, state: dict[str, Any], side: str) -> Tensor:
    """The eigenvectors of the running mean of `gradient @ gradient.T`, followed by power iteration."""
    if side not in state:
        state[f"{side}_products"] = gradient @ gradient.T * (1 - _MEMORY)
        state[side] = torch.linalg.eigh(state[f"{side}_products"].double())[1].flip(1).float()
    else:
        products = state[f"{side}_products"].addmm_(gradient, gradient.T, beta=_MEMORY, alpha=1 - _MEMORY)
        if state["step"] % _REFRESH == 0:
            state[side] = torch.linalg.qr(products @ state[side])[0]
    basis: Tensor = state[side]
    return basis
