"""The optimiser, and a training run that can be stopped and taken up again."""

import io
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import trange

from calibration.net.crops import Cropper
from calibration.net.losses import box_loss, canopy_loss, fruit_loss, hint_loss
from calibration.net.student import Student
from calibration.net.teacher import HINT_CHANNELS
from edge.atomic import write_atomically

SMALL_CROP_PX, _LARGE_CROP_PX = 192, 320
_PIXELS_A_BATCH = 12 * SMALL_CROP_PX**2
_LARGE_CROP_SHARE = 0.02  # of the run, at its end. Much more costs precision
_ADAM_RATE, _MUON_RATE = 3e-3, 6e-3
_MUON_DECAY = 0.04
_WARM_UP_STEPS = 100
_COOLING_SHARE = 0.7  # of the run, over which the rates fall to nothing
_BOX_WEIGHT, _CANOPY_WEIGHT, _HINT_WEIGHT = 1.3, 1.0, 0.6
_STEPS_A_CHECKPOINT = 250


def batch_of(cropper: Cropper, seed: int, harshness: float) -> list[Tensor]:
    """The parts of an `Example`, channels first. Pictures and planes are from 0 to 1."""
    random = np.random.default_rng(seed)
    count = round(_PIXELS_A_BATCH / cropper.side**2)
    examples = [cropper.example(random, harshness) for _ in range(count)]
    pictures, planes, boxes, hints = (torch.from_numpy(np.stack(part)) for part in zip(*examples, strict=True))
    pictures, planes, hints = (part.permute(0, 3, 1, 2) for part in (pictures, planes, hints))
    return [pictures / 255, planes.contiguous() / 255, boxes, hints]


class Trainer:
    def __init__(self, student: Student, cropper: Cropper, checkpoint: Path) -> None:
        """Goes on from the checkpoint, if there is one."""
        self._student, self._checkpoint = student, checkpoint
        self._small_crops, self._large_crops = cropper, cropper.with_side(_LARGE_CROP_PX)
        self._to_hints = nn.Sequential(
            nn.Conv2d(Student.CONTEXT_CHANNELS, 64, 1), nn.ReLU(), nn.Conv2d(64, HINT_CHANNELS, 1)
        )
        self._networks = nn.ModuleList([student, self._to_hints]).to(memory_format=torch.channels_last)
        self._filters = [weights for weights in student.parameters() if weights.ndim == 4 and len(weights) >= 16]
        self._momenta = [torch.zeros_like(weights) for weights in self._filters]
        by_muon = set(self._filters)
        others = [weights for weights in self._networks.parameters() if weights not in by_muon]
        self._adam = torch.optim.AdamW(others, weight_decay=0, fused=True)
        self.steps_done = 0
        if checkpoint.is_file():
            self._restore()

    def train_to(self, steps: int) -> None:
        for step in trange(self.steps_done, steps, initial=self.steps_done, total=steps, mininterval=30):
            self._step(step, share_left=1 - step / steps)
            self.steps_done = step + 1
            if self.steps_done % _STEPS_A_CHECKPOINT == 0 or self.steps_done == steps:
                self._save()

    def _step(self, step: int, share_left: float) -> None:
        """Its batch depends only on its number, so a run that was stopped ends as one that was not."""
        # Towards the end, the little network's room goes to plain photos and to its real tasks.
        harshness = min(1.0, 0.45 + share_left)
        hint_weight = _HINT_WEIGHT * min(1.0, 0.25 + share_left)
        # Small crops teach fastest, but in them an edge is always in sight, which it is not in a frame.
        # A batch holds too few large crops to normalise by, so those use the statistics gathered so far.
        on_small_crops = share_left > _LARGE_CROP_SHARE
        self._networks.train(on_small_crops)
        cropper = self._small_crops if on_small_crops else self._large_crops
        pictures, planes, boxes, hints = batch_of(cropper, step, harshness)
        fruit, canopy, sureness = planes.split([1, 2, 1], 1)
        found = self._student(pictures)
        loss = (
            fruit_loss(found.mask, fruit, sureness)
            + _BOX_WEIGHT * box_loss(found.boxes, boxes, sureness)
            + _CANOPY_WEIGHT * canopy_loss(found.canopy, canopy)
            + hint_weight * hint_loss(self._to_hints(found.context), hints)
        )
        self._networks.zero_grad()
        loss.backward()
        pace = min((step + 1) / _WARM_UP_STEPS, 1, share_left / _COOLING_SHARE)
        self._adam.param_groups[0]["lr"] = pace * _ADAM_RATE
        self._adam.step()
        for weights, momentum in zip(self._filters, self._momenta, strict=True):
            _muon_step(weights, momentum, pace * _MUON_RATE)

    def _save(self) -> None:
        state = {
            "networks": self._networks.state_dict(),
            "adam": self._adam.state_dict(),
            "momenta": self._momenta,
            "steps_done": self.steps_done,
        }
        content = io.BytesIO()
        torch.save(state, content)
        write_atomically(self._checkpoint, content.getvalue())

    def _restore(self) -> None:
        state = torch.load(self._checkpoint, weights_only=True)
        self._networks.load_state_dict(state["networks"])
        self._adam.load_state_dict(state["adam"])
        self._momenta, self.steps_done = state["momenta"], state["steps_done"]


def _muon_step(weights: Tensor, momentum: Tensor, rate: float) -> None:
    """Muon (Jordan et al. 2024): step along the nearest orthogonal matrix, which takes far fewer steps than Adam."""
    momentum.lerp_(weights.grad, 0.05)
    step = weights.grad.lerp(momentum, 0.95).flatten(1)
    step = step / (step.norm() + 1e-7)
    for _ in range(5):  # Newton-Schulz iterations
        gram = step @ step.T
        step = 3.4445 * step + (-4.775 * gram + 2.0315 * gram @ gram) @ step
    weights.data.mul_(1 - rate * _MUON_DECAY).sub_(step.view(weights.shape), alpha=rate)
