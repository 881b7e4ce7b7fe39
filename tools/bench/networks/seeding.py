"""Seeded weights under which every layer of a network matters to its output."""

import torch
from torch import nn


def seeded(module: nn.Module) -> nn.Module:
    """The usual initial values would hide mistakes: biases are 0, scales are 1 or tiny, attention is flat."""
    for name, parameter in module.named_parameters():
        if parameter.squeeze().dim() > 1:
            nn.init.normal_(parameter, std=parameter[0].numel() ** -0.5)
        elif "bias" in name:
            nn.init.normal_(parameter, std=0.1)
        else:
            nn.init.uniform_(parameter, 0.5, 1.5)
    return module


def seeded_for_images(module: nn.Module, side: int = 64) -> nn.Module:
    """Also gives batch norms the statistics of noise, so that the signal neither dies nor grows."""
    seeded(module).eval()
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.train()
    module(torch.randn(8, 3, side, side))
    return module
