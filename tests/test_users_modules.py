"""diagnose and GradientFlow on code that knows nothing of this project."""

import copy

import lightning as L
import pytest
import torch
import torch.nn.functional as F
import torchvision
from helpers import board
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins import MixedPrecision
from torch import nn
from torch.testing import assert_close
from torch.utils.data import DataLoader

from course_nn import GradientFlow, diagnose

pytestmark = pytest.mark.filterwarnings("ignore")


class Awkward(nn.Module):
    """Defined out of order, with frozen, shared and unused layers and an in-place activation."""

    def __init__(self):
        super().__init__()
        self.head, self.unused, self.shared = nn.Linear(8, 3), nn.Linear(8, 8), nn.Linear(8, 8)
        self.frozen = nn.Linear(4, 8).requires_grad_(False)
        self.norm, self.dropout = nn.BatchNorm1d(8), nn.Dropout(0.3)

    def forward(self, x):
        x = self.shared(F.relu(self.shared(self.frozen(x)), inplace=True))
        return self.head(self.dropout(self.norm(x.mean(1))))


class BareParameters(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = nn.ParameterList(torch.randn(16, 16) / 4 for _ in range(8))

    def forward(self, x):
        for W in self.weights[:-1]:
            x = torch.sigmoid(x @ W.T)
        return x @ self.weights[-1].T


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), 2
        )
        self.head = nn.Linear(16, 3)

    def forward(self, x):
        return self.head(self.encoder(x).mean(1))


MODELS = {
    "resnet": (lambda: torchvision.models.resnet18(zero_init_residual=True), (4, 3, 64, 64)),
    "alexnet": (torchvision.models.alexnet, (2, 3, 64, 64)),
    "vit": (lambda: torchvision.models.VisionTransformer(16, 4, 2, 2, 16, 32), (4, 3, 16, 16)),
    "encoder": (Encoder, (4, 5, 16)),
    "awkward": (Awkward, (6, 2, 4)),
    "bare": (BareParameters, (6, 16)),
}


@pytest.mark.parametrize("name", MODELS)
def test_diagnose_matches_autograd_and_leaves_no_trace(name):
    torch.manual_seed(0)
    make, shape = MODELS[name]
    model, x, y = make(), torch.randn(shape), torch.randint(3, shape[:1])
    before, random_state = copy.deepcopy(model.state_dict()), torch.get_rng_state()

    with torch.no_grad():
        found = diagnose(model, x, y)

    assert torch.equal(torch.get_rng_state(), random_state)
    assert all(torch.equal(value, before[key]) for key, value in model.state_dict().items())
    assert all(weight.grad is None for weight in model.parameters())
    assert all(
        m.training and not m._forward_hooks and not m._forward_pre_hooks for m in model.modules()
    )
    F.cross_entropy(model(x), y).backward()
    for layer in (layer for layer in found.layers if layer.status == "active"):
        own = [
            w.grad.flatten()
            for k, w in model.named_parameters()
            if f"{k}.".startswith(f"{layer.name}.") and w.ndim > 1
        ]
        assert layer.grad_norm == pytest.approx(torch.cat(own).double().norm().item(), rel=1e-3)
    if name != "alexnet":  # whose default init leaves it on the border
        assert found.verdict == ("vanishing" if name == "bare" else "healthy")


def test_layers_come_in_the_order_they_run():
    found = diagnose(Awkward(), torch.randn(6, 2, 4), torch.randint(3, (6,)))
    assert [(layer.name, layer.status) for layer in found.layers] == [
        ("frozen", "frozen"),
        ("shared", "active"),
        ("head", "active"),
        ("unused", "unused"),
    ]


def test_the_signal_is_taken_before_an_in_place_activation():
    first, last = nn.Linear(4, 8), nn.Linear(8, 1)
    x, y = torch.randn(5, 2, 4), torch.randn(5, 2, 1)
    z = first(x)
    (expected,) = torch.autograd.grad(F.mse_loss(last(z.relu()), y), z)
    found = diagnose(nn.Sequential(first, nn.ReLU(inplace=True), last), x, y, loss=F.mse_loss)
    assert found.layers[0].signal_norm == pytest.approx(expected.norm().item(), rel=1e-5)


def test_torchs_attention_gives_an_entropy_per_head():
    found = diagnose(Encoder(), torch.randn(4, 5, 16), torch.randint(3, (4,)))
    assert len(found.layers[0].head_entropy) == 2


def test_a_notebook_shows_names_as_text():
    model = nn.Sequential()
    model.add_module("<script>", nn.Linear(2, 3))
    found = diagnose(model, torch.randn(4, 2), torch.randint(3, (4,)))
    assert "&lt;script&gt;" in found._repr_html_()
    assert "Healthy" in repr(found)


class Users(L.LightningModule):
    def __init__(self, manual=False, fused=False):
        super().__init__()
        torch.manual_seed(0)
        self.net, self.fused, self.automatic_optimization = Awkward(), fused, not manual
        self.data = [(torch.randn(6, 2, 4), torch.randint(3, (6,))) for _ in range(6)]

    def training_step(self, batch):
        loss = F.cross_entropy(self.net(batch[0]), batch[1])
        self.log("loss", loss)
        if self.automatic_optimization:
            return loss
        self.optimizers().zero_grad()
        self.manual_backward(loss)
        self.optimizers().step()

    def configure_optimizers(self):
        return torch.optim.Adam([p for p in self.parameters() if p.requires_grad], fused=self.fused)


def fit(module, *callbacks, **options):
    options = {"logger": False, "accelerator": "cpu", "max_epochs": 1} | options
    L.Trainer(callbacks=list(callbacks), enable_checkpointing=False, **options).fit(
        module, DataLoader(module.data, batch_size=None, generator=torch.Generator())
    )
    return module


@pytest.mark.parametrize(
    ("manual", "options"),
    [(False, {"gradient_clip_val": 0.01, "accumulate_grad_batches": 2}), (True, {})],
)
def test_the_callback_logs_every_step_and_changes_nothing(manual, options):
    flow, logger = GradientFlow(), TensorBoardLogger("logs")
    watched = fit(Users(manual), flow, logger=logger, **options)
    assert_close(watched.state_dict(), fit(Users(manual), **options).state_dict(), atol=0, rtol=0)
    assert not any(module._forward_hooks for module in watched.modules())
    logged = board(logger.log_dir).Scalars("log10_grad_norm/01_net.shared")
    assert [event.step for event in logged] == list(range(6 if manual else 3))
    assert flow.diagnosis.verdict == "healthy"
    if not manual:
        assert flow.history.rows[0][1] > flow.history.rows[0][2] == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize(("manual", "fused"), [(False, False), (False, True), (True, False)])
@pytest.mark.parametrize("first_scale", [2.0**10, 2.0**19])
def test_float16_norms_are_unscaled_and_skipped_steps_are_no_explosion(manual, fused, first_scale):
    scaler = torch.amp.GradScaler("cpu", init_scale=first_scale, backoff_factor=1 / 32)
    half, full = GradientFlow(), GradientFlow()
    fit(Users(manual, fused), half, plugins=[MixedPrecision("16-mixed", "cpu", scaler)])
    fit(Users(manual, fused), full)
    assert (half.events, half.diagnosis.verdict) == ([], "healthy")
    assert (len(half.history.rows) < 6) == (first_scale > 2**16)
    assert half.history.rows[-1] == pytest.approx(full.history.rows[-1], rel=0.1)
