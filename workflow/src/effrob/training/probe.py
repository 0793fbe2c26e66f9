"""A linear head on fixed features: scikit-learn's logistic regression, on any device."""

from collections.abc import Iterator

import torch
from torch import Tensor

from effrob.spec.errors import EffrobError

MOST_ITERATIONS = 2000
_TOLERANCE = 1e-5
_SOFTMAX_CURVATURE = 0.03
"""The loss's curvature near the solution, relative to that at the start. It affects only the
speed."""
_ROWS = 32_768
_LEAST_LOG = -50
"""Smaller probabilities change nothing, and are slow once they are subnormal."""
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
    # A row for each class: with few classes, a CPU multiplies five times as fast this way round.
    solution = features.new_zeros(len(present), width + 1)

    def loss_and_gradient() -> Tensor:
        weights, bias = solution[:, :-1], solution[:, -1:]
        slope, bias_slope = weights @ penalty, torch.zeros_like(bias)
        loss = (weights * slope).sum(dtype=torch.float64) / 2
        for rows in _chunks(n):
            # In fp32, a probability near 1 hides the small gains that the line search needs.
            logs = torch.addmm(bias, weights, features[rows].T).log_softmax(0, dtype=torch.float64)
            own = targets[None, rows]
            own_logs = logs.gather(0, own)
            loss -= own_logs.sum() / n
            errors = logs.clamp_(min=_LEAST_LOG).exp_().scatter_(0, own, own_logs.expm1())
            slope.addmm_(errors.float(), features[rows], alpha=1 / n)
            bias_slope += errors.sum(dim=1, keepdim=True) / n
        solution.grad = torch.cat([slope, bias_slope], dim=1)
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
    weights = solution[:, :-1] @ to_weights.T
    weight, bias = features.new_zeros(n_classes, width), features.new_full((n_classes,), _NEVER)
    weight[present], bias[present] = weights, solution[:, -1] - weights @ centre
    return {"weight": weight.cpu(), "bias": bias.cpu()}


def _is_far(solution: Tensor) -> bool:
    """Whether the solver stopped far from its tolerance. Rounding can stop it a little short."""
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
