"""The trivial baseline: one answer for every input, the best that the training targets suggest."""

from contextlib import suppress

import torch
from torch import Tensor, nn

from course_nn.data.dataset import IGNORE, Batch, Split
from course_nn.records.outcomes import Baseline
from course_nn.training.tasks import Task

EXAMPLES = 2000  # of the training set
GUESSES = {"classification": "the commonest class", "regression": "the mean"}


def baseline_of(task: Task, train: Split, val: Split, limit: int | None = None) -> Baseline:
    seen = [make().targets for make in train.in_order(task.evaluation_batch(), EXAMPLES)]
    if task.data.task == "regression":
        targets = torch.cat(seen)
        answer = targets.mean(0)
    else:
        targets = torch.cat([some.flatten() for some in seen])
        targets = targets[targets != IGNORE]
        counts = targets.cpu().bincount(minlength=task.data.outputs) + 0.5
        answer = (counts / counts.sum()).log().to(targets.device)
    if task.own_loss:
        answer = _best_constant(task, answer, targets[:EXAMPLES])
    count = 0

    def guess(batch: Batch) -> dict[str, Tensor]:
        nonlocal count
        count += int(task.scored(batch.targets))
        leading = batch.targets.shape[: 1 if task.data.task == "regression" else None]
        return task.totals(answer.expand(*leading, *answer.shape).contiguous(), batch.targets)

    metrics = task.evaluate(nn.Identity(), val, limit, step=guess)
    if task.own_loss and task.data.task == "regression":  # which need not aim at the targets
        return Baseline("the best single answer", {"loss": metrics["loss"]}, count)
    return Baseline(GUESSES.get(task.data.task, "by each token's frequency"), metrics, count)


def _best_constant(task: Task, start: Tensor, targets: Tensor) -> Tensor:
    """Under another loss, the best single answer is not the mean or the classes' shares."""
    answer = start.clone().requires_grad_()
    search = torch.optim.LBFGS([answer], max_iter=30, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        value = task.loss(answer.expand(len(targets), *answer.shape).contiguous(), targets)
        (answer.grad,) = torch.autograd.grad(value, answer, materialize_grads=True)
        return value.detach()

    with suppress(RuntimeError):  # a loss that gives no gradient
        search.step(loss)
    return answer.detach() if answer.isfinite().all() else start
