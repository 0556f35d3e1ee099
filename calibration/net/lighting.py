"""Other light and other cameras: shade, lamps at night, white balance, blur and noise."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from calibration.net.crops import Crops, clouds, sometimes, uniform

_BLUR_SIDE = 9


def with_clutter(crops: Crops) -> Crops:
    """Plain backgrounds, and straight-edged things of any colour, so that neither smooth nor red means fruit."""
    picture, mask = crops.picture, crops.mask
    plain = (uniform(0, 1, picture) + uniform(-0.3, 0.3, picture, 3) + 0.05 * clouds(picture, 4, 3)).clamp(0, 1)
    picture = torch.lerp(picture, plain, (1 - mask) * (clouds(picture, 5) > 0) * sometimes(0.06, picture))
    y, x = torch.meshgrid(*[torch.linspace(-1, 1, picture.shape[2], device=picture.device)] * 2, indexing="ij")
    x, y, turn = x - uniform(-1, 1, picture), y - uniform(-1, 1, picture), uniform(0, math.pi, picture)
    along, across = x * turn.cos() + y * turn.sin(), y * turn.cos() - x * turn.sin()
    bar = (along.abs() < uniform(0.2, 2, picture)) & (across.abs() < uniform(-4.5, 0, picture).exp())
    bar = bar & sometimes(0.15, picture)
    colour = (uniform(0, 1, picture, 3) * (1 + 0.08 * clouds(picture, 6))).clamp(0, 1)
    return Crops(torch.where(bar, colour, picture), mask * ~bar, crops.exact, crops.instances * ~bar)


def relit(picture: Tensor, mask: Tensor) -> Tensor:
    strength = uniform(0, 1, picture)
    grey = picture.mean(1, keepdim=True)
    picture = (grey + (picture - grey) * (strength * uniform(-0.6, 0.6, picture)).exp()).clamp(1e-4, 1)
    picture = picture ** (strength * uniform(-0.5, 0.6, picture)).exp()
    gain = strength * (uniform(-0.7, 0.4, picture) + uniform(-0.22, 0.22, picture, 3))
    picture = picture * (gain + 0.3 * clouds(picture, 4) * sometimes(0.3, picture)).exp()

    # At night a lamp lights the fruit and some leaves near them, and the rest is dark.
    near = functional.interpolate(functional.adaptive_avg_pool2d(mask, 16), picture.shape[2:], mode="bilinear")
    lamp = torch.sigmoid(2.5 * clouds(picture, 9) + 8 * near) * uniform(0.45, 1.2, picture) + 0.03
    picture = torch.where(sometimes(0.12, picture), picture**1.3 * lamp, picture)
    picture = picture + (1 - picture) * uniform(0, 0.25, picture) * sometimes(0.1, picture)
    picture = _blurred(picture.clamp(0, 1))
    return (picture + torch.randn_like(picture) * 0.04 * uniform(0, 1, picture) ** 3).clamp(0, 1)


def _blurred(picture: Tensor) -> Tensor:
    """A streak for motion, a disc for focus, or the opposite for a camera's sharpening."""
    y, x = torch.meshgrid(*[torch.arange(_BLUR_SIDE, device=picture.device) - _BLUR_SIDE // 2] * 2, indexing="ij")
    turn, long = uniform(0, math.pi, picture), uniform(0.5, 2.5, picture)
    short = torch.where(sometimes(0.5, picture), 0.4, 0.6 * long)
    kernel = torch.exp(
        -(((x * turn.cos() + y * turn.sin()) / long) ** 2 + ((y * turn.cos() - x * turn.sin()) / short) ** 2) / 2
    )
    kernel = (kernel / kernel.sum((2, 3), keepdim=True)).repeat_interleave(3, 0)
    padded = functional.pad(picture, [_BLUR_SIDE // 2] * 4, "replicate").flatten(0, 1)[None]
    blurred = functional.conv2d(padded, kernel, groups=len(kernel)).view_as(picture)
    return torch.lerp(picture, blurred, torch.where(sometimes(0.25, picture), 1, -0.6 * sometimes(0.2, picture)))
