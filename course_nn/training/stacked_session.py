"""Train several seeds as a stack, and keep for each the records that it would have had alone."""

from collections.abc import Callable, Sequence
from typing import Any

from lightning import Callback, LightningModule, Trainer
from torch import Tensor
from torch.utils._pytree import tree_map_only

from course_nn.training.curves import NotFinite
from course_nn.training.safekeeping import Safekeeping
from course_nn.training.session import Session
from course_nn.training.stack import StackedLearner
from course_nn.training.trainer import build_trainer, fit


class StackedSession(Callback):
    """Passes Lightning's hooks on to each seed's own callbacks.

    A seed that diverges is no longer followed or saved. It will find its fatal step alone.
    """

    def __init__(self, members: Sequence[Session]) -> None:
        self.members = dict(enumerate(members))
        self.flows = [member.flow for member in members if member.flow]
        self.learner = StackedLearner([member.experiment for member in members])

    def fit(self, until: int) -> None:
        first, safekeeping = self.members[0], Safekeeping(self.save)
        self.trainer = build_trainer(first.experiment, first.run, until, [self, safekeeping], None)
        fit(self.trainer, self.learner, None, safekeeping)
        self.save()

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for member in self.members.values():
            member.trainer = trainer
            member.curves.on_fit_start(trainer, member.learner)
        for flow in self.flows:
            flow.on_fit_start(trainer, pl_module)

    def on_train_start(self, *arguments: Any) -> None:
        for flow in self.flows:
            flow.on_train_start(*arguments)

    def on_train_batch_start(self, *arguments: Any) -> None:
        for flow in self.flows:
            flow.on_train_batch_start(*arguments)

    def on_after_backward(self, *arguments: Any) -> None:
        self.learner.stack.share_gradients()
        for flow in self.flows:
            flow.on_after_backward(*arguments)

    def on_before_optimizer_step(self, *arguments: Any) -> None:
        for flow in self.flows:
            flow.on_before_optimizer_step(*arguments)

    def on_train_batch_end(self, trainer: Trainer, module: Any, outputs: Any, *_: Any) -> None:
        def pass_on(index: int, member: Session) -> None:
            own = {name: values[index] for name, values in outputs.items()}
            member.curves.on_train_batch_end(trainer, member.learner, own)

        for flow in self.flows:
            flow.on_train_batch_end(trainer)
        self._for_each_member(pass_on)

    def save(self) -> None:
        def save_one(index: int, member: Session) -> None:
            self._being_saved = index
            member.save()

        self._for_each_member(save_one)

    def on_save_checkpoint(self, trainer: Trainer, module: Any, checkpoint: dict[str, Any]) -> None:
        _make_own(checkpoint, self._being_saved, self.members[self._being_saved])

    def _for_each_member(self, act: Callable[[int, Session], None]) -> None:
        for index, member in list(self.members.items()):
            try:
                act(index, member)
            except NotFinite:
                del self.members[index]
                self.flows = [flow for flow in self.flows if flow is not member.flow]
                self.trainer.should_stop = not self.members


def _make_own(checkpoint: dict[str, Any], index: int, member: Session) -> None:
    """Turn the stack's checkpoint into one seed's. A view would be saved with all it is part of."""

    def own_part(state: Tensor) -> Tensor:
        return state[index].clone() if state.ndim else state  # a count of steps is shared

    member.learner.on_save_checkpoint(checkpoint)
    checkpoint["state_dict"] = {k: w.clone() for k, w in member.learner.state_dict().items()}
    checkpoint["optimizer_states"] = tree_map_only(Tensor, own_part, checkpoint["optimizer_states"])
    checkpoint["callbacks"] = {each.state_key: each.state_dict() for each in member.callbacks}
