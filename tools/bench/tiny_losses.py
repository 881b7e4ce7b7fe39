"""Prints PyTorch's losses for tests/models/transformer_test.cpp, which has the same sizes and formulas."""

import torch
from torch_models import Transformer

TINY = Transformer(vocabulary=19, length=6, width=12, heads=2, feed_forward=20, layers=2, batch=3)
STEPS = 20


def main() -> None:
    model = TINY.model()
    for number, (name, tensor) in enumerate(sorted(model.parameters.state_dict().items())):
        i = torch.arange(tensor.numel()).reshape(tensor.shape)
        is_scale = tensor.dim() == 1 and name.endswith("weight")
        tensor.copy_(((7 * i * i + 13 * i + 29 * number) % 97 - 48) / 128 + is_scale)
    adamw = torch.optim.AdamW(model.parameters.parameters(), lr=0.01, weight_decay=0.1)
    i = torch.arange(TINY.batch * TINY.length).reshape(TINY.batch, TINY.length)
    losses = []
    for step in range(STEPS):
        tokens = (i * i + 5 * step) % TINY.vocabulary
        adamw.zero_grad()
        loss = model.loss(tokens, (3 * tokens + 1) % TINY.vocabulary)
        loss.backward()
        adamw.step()
        losses.append(f"{loss.item():.6f}")
    print(", ".join(losses))


if __name__ == "__main__":
    main()
