"""A linear head on fixed features: scikit-learn's logistic regression, on any device."""

from collections.abc import Iterator

import torch
from torch import Tensor

from effrob.spec.errors import EffrobError

MOST_ITERATIONS = 2000
_TOLERANCE = 1e-5
_SOFTMAX_CURVATURE = 0.03
"""Near the solution, against the start. It changes only the speed."""
_ROWS = 32_768
_NEVER = -1e30
"""The bias of a class with no image."""


def fit_probe(features: Tensor, labels: Tensor, n_classes: int, l2: float) -> dict[str, Tensor]:
    """The `weight` and `bias` that minimise the summed cross-entropy + l2 × |weight|² / 2.

    `features` is (images, width) in fp32, and is overwritten.
    """
    present, targets = labels.unique(return_inverse=True)
    n, width = features.shape
    centre = features.mean(dim=0)
    features -= centre  # the bias has no penalty, so it absorbs this exactly
    to_weights = _preconditioner(features, len(present), l2)
    for rows in _chunks(n):
        features[rows] = features[rows] @ to_weights
    penalty = (l2 / n) * to_weights.T @ to_weights
    solution = features.new_zeros(width + 1, len(present))

    def loss_and_gradient() -> Tensor:
        weights, bias = solution[:-1], solution[-1]
        gradient = torch.cat([penalty @ weights, torch.zeros_like(solution[-1:])])
        loss = (weights * gradient[:-1]).sum(dtype=torch.float64) / 2
        for rows in _chunks(n):
            # In fp32, a probability near 1 hides the small gains that the line search needs.
            logs = torch.addmm(bias, features[rows], weights).log_softmax(1, dtype=torch.float64)
            own = torch.arange(len(logs), device=logs.device), targets[rows]
            loss -= logs[own].sum() / n
            errors = logs.exp_()
            errors[own] -= 1
            gradient[:-1].addmm_(features[rows].T, errors.float(), alpha=1 / n)
            gradient[-1] += errors.sum(dim=0) / n
        solution.grad = gradient
        return loss

    solver = torch.optim.LBFGS(
        [solution],
        max_iter=MOST_ITERATIONS,
        tolerance_grad=_TOLERANCE,
        tolerance_change=1e-12,
        history_size=10,
        line_search_fn="strong_wolfe",
    )
    solver.step(loss_and_gradient)
    if not solution.isfinite().all() or loss_and_gradient().isnan() or _is_far(solution):
        raise EffrobError("The probe did not converge. Raise `l2` in `train`.")
    weights = to_weights @ solution[:-1]
    weight, bias = features.new_zeros(n_classes, width), features.new_full((n_classes,), _NEVER)
    weight[present], bias[present] = weights.T, solution[-1] - centre @ weights
    return {"weight": weight.cpu(), "bias": bias.cpu()}


def _is_far(solution: Tensor) -> bool:
    """Rounding can stop the solver a little short of its tolerance, which is harmless."""
    return solution.grad is None or bool(solution.grad.abs().max() > 100 * _TOLERANCE)


def _preconditioner(features: Tensor, n_classes: int, l2: float) -> Tensor:
    """A change of variables that makes the loss nearly round, so that L-BFGS needs few steps."""
    n, width = features.shape
    scatter = features.new_zeros(width, width, dtype=torch.float64)
    for rows in _chunks(n):
        scatter += features[rows].T @ features[rows]
    curvature = scatter * (_SOFTMAX_CURVATURE / n_classes / n)
    # The second term outweighs the scatter's rounding errors.
    curvature.diagonal().add_(l2 / n + 1e-6 * curvature.trace())
    identity = torch.eye(width, dtype=torch.float64, device=features.device)
    upper = torch.linalg.cholesky(curvature, upper=True)
    inverse: Tensor = torch.linalg.solve_triangular(upper, identity, upper=True)
    return inverse.float()


def _chunks(n: int) -> Iterator[slice]:
    return (slice(start, start + _ROWS) for start in range(0, n, _ROWS))
