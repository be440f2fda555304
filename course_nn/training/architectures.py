"""Build the model that a config names, sized for a data set."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn

from course_nn.config.schema import Config
from course_nn.data.batches import stream_seed
from course_nn.data.dataset import Description
from course_nn.errors import BadInput
from course_nn.layers.activations import make_activation
from course_nn.layers.init import initialise
from course_nn.layers.norms import Norm
from course_nn.layers.recurrent import GRU, LSTM, RNN
from course_nn.models.alexnet import AlexNet
from course_nn.models.cnn import CNN
from course_nn.models.mlp import MLP
from course_nn.models.recurrent import RecurrentNetwork
from course_nn.models.resnet import ResNet
from course_nn.models.seq2seq import Seq2Seq
from course_nn.models.transformer import CausalTransformer, Transformer, TransformerTranslator
from course_nn.models.vgg import VGG
from course_nn.training import custom, limits

ARCHITECTURES: dict[str, Callable[..., nn.Module]] = {
    "mlp": MLP,
    "cnn": CNN,
    "resnet": ResNet,
    "alexnet": AlexNet,
    "vgg": VGG,
    "rnn": partial(RecurrentNetwork, cell=RNN),
    "gru": partial(RecurrentNetwork, cell=GRU),
    "lstm": partial(RecurrentNetwork, cell=LSTM),
    "transformer": Transformer,
    "transformer for tokens": CausalTransformer,
    "transformer for pairs": TransformerTranslator,
    "seq2seq": Seq2Seq,
}


def build_model(config: Config, data: Description, device: torch.device) -> nn.Module:
    """The weights are drawn on the CPU, so that a seed gives the same ones on every device."""
    arguments: dict[str, Any] = {
        "shape": tuple(data.shape),
        "outputs": data.outputs,
        "activation": make_activation(config.activation.name, **config.activation.options),
        "norm": Norm(config.norm.name, **config.norm.options),
    }
    if data.vocabulary:
        arguments["vocabulary"] = data.vocabulary

    name = config.model.name
    if name == "custom":
        custom.seed_other_generators(stream_seed(config.seed, "init"))
        construct = custom.constructor(config, arguments)
    else:
        architecture = ARCHITECTURES.get(f"{name} for {data.kind}", ARCHITECTURES[name])
        construct = partial(architecture, **arguments, **config.model.options)
        try:
            with torch.device("meta"):
                limits.check_weights(construct(), device)
        except ValueError as error:
            raise BadInput(str(error)) from None
        except (RuntimeError, TypeError) as error:  # a size that does not fit in 64 bits
            raise BadInput(f"This model is far too large: {str(error)[:80]}") from None

    torch.default_generator.manual_seed(stream_seed(config.seed, "init"))
    model = construct()
    initialise(model, config.init.name, **config.init.options, **config.activation.options)
    if name != "custom":  # which may call .view() on its feature maps
        model.to(memory_format=torch.channels_last)
    return model.to(device)
