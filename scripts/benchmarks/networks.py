"""The baselines' networks, written as people usually write them."""

import torch
import torch.nn.functional as F
from torch import nn


def mlp(activation, features=784, depth=20):
    """Of width 128: sigmoid with PyTorch's init, or ReLU with He's."""
    layers = [nn.Flatten()]
    for size in [features] + [128] * (depth - 1):
        layers += [nn.Linear(size, 128), nn.ReLU() if activation == "relu" else nn.Sigmoid()]
    model = nn.Sequential(*layers, nn.Linear(128, 10))
    for layer in model:
        if activation == "relu" and isinstance(layer, nn.Linear):
            nn.init.kaiming_normal_(layer.weight)
            nn.init.zeros_(layer.bias)
    return model


class GRU(nn.Module):
    def __init__(self, features, width, outputs):
        super().__init__()
        self.gru, self.head = nn.GRU(features, width, batch_first=True), nn.Linear(width, outputs)

    def forward(self, x):
        rows = x[:, 0] if x.ndim == 4 else x
        return self.head(self.gru(rows)[1][0])


class GPTBlock(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norms = nn.ModuleList(nn.LayerNorm(width, bias=False) for _ in range(2))
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.mix = nn.Linear(width, width, bias=False)
        self.widen = nn.Linear(width, 4 * width, bias=False)
        self.narrow = nn.Linear(4 * width, width, bias=False)

    def forward(self, x):
        q, k, v = (
            self.qkv(self.norms[0](x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        found = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(found.transpose(1, 2).flatten(2))
        return x + self.narrow(F.gelu(self.widen(self.norms[1](x))))


class GPT(nn.Module):
    """The model of nanoGPT's CPU recipe: no biases, tied embeddings, smaller output projections."""

    def __init__(self, vocabulary, context=64, depth=4, width=128, heads=4):
        super().__init__()
        self.embed = nn.Embedding(vocabulary, width)
        self.positions = nn.Parameter(torch.empty(context, width))
        self.blocks = nn.Sequential(*(GPTBlock(width, heads) for _ in range(depth)))
        self.norm = nn.LayerNorm(width, bias=False)
        for name, weight in self.named_parameters():
            if weight.ndim > 1:
                ends_a_branch = "mix" in name or "narrow" in name
                nn.init.normal_(weight, std=0.02 / (2 * depth) ** 0.5 if ends_a_branch else 0.02)

    def forward(self, tokens):
        return self.norm(self.blocks(self.embed(tokens) + self.positions)) @ self.embed.weight.T
