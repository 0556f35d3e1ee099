"""The network that ships: plain convolutions in multiples of 16 channels, which every CPU runs near its peak."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


class Outputs(NamedTuple):
    mask: Tensor
    """Fruit logits at stride 2."""
    boxes: Tensor
    """At stride 8: a centre logit, then the log distances to the left, top, right and bottom, in cells."""
    context: Tensor
    """Inner features at stride 8."""
    detail: Tensor
    """Inner features at stride 4."""


class Block(nn.Module):
    """Trains as a sum of branches, which learns better, and folds into the one convolution that runs."""

    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.stride, self.padding = stride, (size - stride + 1) // 2
        sizes = [size, size, 1] if size == 3 else [size]
        self.branches = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(inputs, outputs, side, stride, self.padding if side == size else 0, bias=False),
                nn.BatchNorm2d(outputs),
            )
            for side in sizes
        )
        self.skip = size == 3 and stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(sum((branch(x) for branch in self.branches), x if self.skip else 0))

    def folded(self) -> nn.Module:
        parts = [nn.utils.fuse_conv_bn_eval(*branch) for branch in self.branches]
        whole = parts[0]
        with torch.no_grad():
            for part in parts[1:]:
                whole.weight += functional.pad(part.weight, [(3 - part.kernel_size[0]) // 2] * 4)
                whole.bias += part.bias
            if self.skip:
                whole.weight[:, :, 1, 1] += torch.eye(whole.out_channels, device=whole.weight.device)
        return nn.Sequential(whole, nn.ReLU())


def _doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="nearest")


class Student(nn.Module):
    """Takes BGR in 0..1, with sides that are multiples of 32."""

    CONTEXT_CHANNELS = 32

    def __init__(self) -> None:
        super().__init__()
        self.to_4 = nn.Sequential(Block(3, 32, 4, 4), Block(32, 16, 1))
        self.to_8 = nn.Sequential(Block(16, 32, 3, 2), Block(32, 32), Block(32, 32))
        self.to_16 = nn.Sequential(Block(32, 64, 3, 2), Block(64, 64), Block(64, 64))
        self.to_32 = nn.Sequential(Block(64, 64, 3, 2), Block(64, 64), Block(64, 64))
        self.up_16 = Block(64, 32)
        self.up_8 = Block(32, self.CONTEXT_CHANNELS)
        self.box_head = nn.Sequential(Block(32, 32, 1), nn.Conv2d(32, 5, 1))
        self.narrow = nn.Conv2d(32, 16, 1)
        self.mask_head = nn.Sequential(Block(16, 16), nn.Conv2d(16, 4, 1), nn.PixelShuffle(2))

    def forward(self, frame: Tensor) -> Outputs:
        at_4 = self.to_4(frame)
        at_8 = self.to_8(at_4)
        at_16 = self.to_16(at_8)
        context = self.up_8(at_8 + _doubled(self.up_16(at_16 + _doubled(self.to_32(at_16)))))
        detail = self.mask_head[0](at_4 + _doubled(self.narrow(context)))
        return Outputs(self.mask_head[1:](detail), self.box_head(context), context, detail)

    def fold(self) -> "Student":
        for parent in list(self.eval().modules()):
            for name, child in parent.named_children():
                if isinstance(child, Block):
                    setattr(parent, name, child.folded())
        return self
