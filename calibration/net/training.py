"""The losses and the optimiser."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from calibration.net.crops import CELL, Cropper
from calibration.net.student import Student
from calibration.net.teacher import HINT_CHANNELS

_BATCH = 16
_ADAM_RATE, _MUON_RATE = 4e-3, 8e-3
_MUON_DECAY = 0.04


def _mask_loss(logits: Tensor, wanted: Tensor, sureness: Tensor) -> Tensor:
    weight = functional.interpolate(sureness, scale_factor=CELL // 2)
    found = logits.sigmoid() * weight
    dice = 1 - 2 * (found * wanted).sum() / (found.square().sum() + wanted.square().sum() + 1)
    return 4 * functional.binary_cross_entropy_with_logits(logits, wanted, weight) + dice


def _box_loss(boxes: Tensor, targets: Tensor, sureness: Tensor) -> Tensor:
    centreness, weight, wanted = targets.split([1, 1, 4], 1)
    logits, reaches = boxes[:, :1], boxes[:, 1:].clamp(max=5).exp()
    focal = functional.binary_cross_entropy_with_logits(logits, centreness, sureness, reduction="none")
    focal = focal * (logits.sigmoid() - centreness).abs().add(1e-4) ** 1.5

    def area(sides: Tensor) -> Tensor:
        return (sides[:, :1] + sides[:, 2:3]) * (sides[:, 1:2] + sides[:, 3:])

    common = area(torch.minimum(reaches, wanted))
    overlap = common / (area(reaches) + area(wanted) - common)
    return 2 * focal.sum() / (centreness.sum() + 1) + 2 * ((1 - overlap) * weight).sum() / (weight.sum() + 1)


def _muon_step(weights: Tensor, momentum: Tensor, rate: float) -> None:
    """Muon (Jordan et al. 2024): step along the nearest orthogonal matrix, which takes far fewer steps than Adam."""
    momentum.lerp_(weights.grad, 0.05)
    step = weights.grad.lerp(momentum, 0.95).flatten(1)
    step = step / (step.norm() + 1e-7)
    for _ in range(5):
        gram = step @ step.T
        step = 3.4445 * step + (-4.775 * gram + 2.0315 * gram @ gram) @ step
    weights.data.mul_(1 - rate * _MUON_DECAY).sub_(step.view(weights.shape), alpha=rate)


def train(student: Student, cropper: Cropper, steps: int) -> None:
    to_hints = nn.Sequential(nn.Conv2d(Student.CONTEXT_CHANNELS, 64, 1), nn.ReLU(), nn.Conv2d(64, HINT_CHANNELS, 1))
    networks = nn.ModuleList([student, to_hints]).to(memory_format=torch.channels_last)
    matrices = {p: torch.zeros_like(p) for p in student.parameters() if p.ndim == 4 and len(p) >= 16}
    adam = torch.optim.AdamW([p for p in networks.parameters() if p not in matrices], weight_decay=0, fused=True)
    random = np.random.default_rng(0)
    for step in trange(steps, desc="student", mininterval=30):
        left = 1 - step / steps
        examples = [cropper.example(random, harshness=min(1.0, 0.5 + 2 * left)) for _ in range(_BATCH)]
        picture, mask, sureness, boxes, hints = (
            torch.from_numpy(np.stack(part)) for part in zip(*examples, strict=True)
        )
        with torch.autocast("cpu", torch.bfloat16):
            found = networks.train()[0](picture.permute(0, 3, 1, 2).bfloat16() / 255)
            guessed_hints = to_hints(found.context)
        loss = (
            _mask_loss(found.mask.float(), mask[:, None] / 255, sureness[:, None])
            + _box_loss(found.boxes.float(), boxes, sureness[:, None])
            + 0.7 * functional.mse_loss(guessed_hints.float(), hints.permute(0, 3, 1, 2))
        )
        networks.zero_grad()
        loss.backward()
        pace = min((step + 1) / 100, 1, left / 0.7)
        adam.param_groups[0]["lr"] = pace * _ADAM_RATE
        adam.step()
        for weights, momentum in matrices.items():
            _muon_step(weights, momentum, pace * _MUON_RATE)
