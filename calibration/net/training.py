"""Fits the teacher to the labels, and then the student to the labels and the teacher."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from calibration.net.crops import CELL, BoxTargets, Cropper, Crops
from calibration.net.lighting import relit, with_clutter
from calibration.net.student import Outputs, Student
from calibration.net.teacher import Teacher

_GRAPH_WARM_UP_STEPS = 3


def _sureness(crops: Crops, stride: int) -> Tensor:
    """The sets with boxes leave many small fruit unlabelled, so their background counts for less."""
    return functional.max_pool2d(torch.maximum(crops.exact, (crops.instances > 0).float()), stride).clamp(min=0.25)


def _mask_loss(logits: Tensor, wanted: Tensor, weight: Tensor | None = None) -> Tensor:
    found = logits.sigmoid() if weight is None else logits.sigmoid() * weight
    dice = 1 - 2 * (found * wanted).sum() / (found.square().sum() + wanted.square().sum() + 1)
    return 4 * functional.binary_cross_entropy_with_logits(logits, wanted, weight) + dice


def _box_loss(boxes: Tensor, targets: BoxTargets, weight: Tensor | None = None) -> Tensor:
    logits, reaches = boxes[:, :1], boxes[:, 1:].clamp(max=5).exp()
    focal = functional.binary_cross_entropy_with_logits(logits, targets.centreness, weight, reduction="none")
    focal = focal * (logits.sigmoid() - targets.centreness).abs().add(1e-4) ** 1.5

    def area(sides: Tensor) -> Tensor:
        return (sides[:, :1] + sides[:, 2:3]) * (sides[:, 1:2] + sides[:, 3:])

    common = area(torch.minimum(reaches, targets.reaches))
    overlap = common / (area(reaches) + area(targets.reaches) - common)
    return 2 * focal.sum() / (targets.centreness.sum() + 1) + 2 * ((1 - overlap) * targets.weight).sum() / (
        targets.weight.sum() + 1
    )


def _run(network: nn.Module, picture: Tensor) -> Outputs:
    with torch.autocast(picture.device.type, torch.bfloat16, enabled=picture.is_cuda, cache_enabled=False):
        return Outputs(*(part.float() for part in network(picture.contiguous(memory_format=torch.channels_last))))


def _optimise(groups: list[dict[str, Any]], loss_of_batch: Callable[[], Tensor], steps: int, name: str) -> None:
    """AdamW with a short warm-up and a linear decay. On a GPU each step is replayed as one graph."""
    parameters = [parameter for group in groups for parameter in group["params"]]
    device = parameters[0].device
    on_gpu, peaks = device.type == "cuda", [group["lr"] for group in groups]
    groups = [group | {"lr": torch.zeros((), device=device)} for group in groups]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True, capturable=on_gpu)
    latest = torch.zeros((), device=device)

    def step() -> None:
        optimiser.zero_grad()
        loss = loss_of_batch()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, 2.0)
        optimiser.step()
        latest.lerp_(loss.detach(), 0.02)

    if on_gpu:
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(_GRAPH_WARM_UP_STEPS):
                step()
        torch.cuda.synchronize()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            step()
    for count in (progress := trange(steps, desc=name, mininterval=30)):
        for group, peak in zip(optimiser.param_groups, peaks, strict=True):
            group["lr"].fill_(peak * min((count + 1) / (0.04 * steps), 1 - count / steps))
        graph.replay() if on_gpu else step()
        if count % 200 == 0:
            progress.set_postfix(loss=float(latest), refresh=False)


def train_teacher(teacher: Teacher, cropper: Cropper, steps: int, batch: int) -> None:
    def loss() -> Tensor:
        crops = with_clutter(cropper.crops(batch))
        found = _run(teacher, relit(crops.picture, crops.mask))
        mask_loss = _mask_loss(found.mask, functional.avg_pool2d(crops.mask, 2), _sureness(crops, 2))
        return mask_loss + _box_loss(found.boxes, cropper.box_targets(crops.instances), _sureness(crops, CELL))

    heads = [parameter for name, parameter in teacher.named_parameters() if not name.startswith("backbone")]
    teacher.backbone.embeddings.requires_grad_(False)
    blocks = [parameter for parameter in teacher.backbone.parameters() if parameter.requires_grad]
    _optimise([{"params": blocks, "lr": 3e-5}, {"params": heads, "lr": 2e-3}], loss, steps, "teacher")
    teacher.eval().requires_grad_(False)


def train_student(student: Student, teacher: Teacher, cropper: Cropper, steps: int, batch: int) -> None:
    """The teacher sees each crop in good light, and the student sees it twice in bad."""
    # Learning to predict the teacher's features keeps the student's inner layers useful for other crops.
    to_teacher = nn.Sequential(
        nn.Conv2d(Student.CONTEXT_CHANNELS, 256, 1), nn.GELU(), nn.Conv2d(256, teacher.context_channels, 1)
    )
    to_teacher.to(teacher.mean.device)

    def twice(part: Tensor) -> Tensor:
        return torch.cat([part, part])

    def loss() -> Tensor:
        with torch.no_grad():
            crops = with_clutter(cropper.crops(batch))
            taught = _run(teacher, crops.picture)
            trust = 0.6 * functional.avg_pool2d(crops.exact, 2)
            mask = torch.lerp(taught.mask.sigmoid(), functional.avg_pool2d(crops.mask, 2), trust)
            labelled = cropper.box_targets(crops.instances)
            targets = labelled._replace(
                centreness=torch.lerp(
                    taught.boxes[:, :1].sigmoid().square(), labelled.centreness, 0.6 * _sureness(crops, CELL)
                )
            )
            picture = relit(twice(crops.picture), twice(crops.mask))
        found = _run(student, picture)
        likeness = functional.cosine_similarity(to_teacher(found.context), twice(taught.context)).mean()
        return (
            _mask_loss(found.mask, twice(mask))
            + _box_loss(found.boxes, BoxTargets(*map(twice, targets)))
            + 1.5 * (1 - likeness)
        )

    _optimise([{"params": [*student.parameters(), *to_teacher.parameters()], "lr": 5e-3}], loss, steps, "student")
