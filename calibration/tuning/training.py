"""The training loop. Two threads each work out the gradients of a few crops."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from calibration.tuning.box_targets import CELL_PX, cell_targets
from calibration.tuning.crops import Batch, Cropper
from calibration.tuning.layers import BOXES, MASK, ForwardPass, Layers
from calibration.tuning.losses import box_gradient, mask_gradient
from calibration.tuning.optimiser import LayerOptimiser
from edge.arrays import Array
from edge.vision.classes import UNLABELLED

_CROPS_A_THREAD = 2
_MOST_OWN_SAY = 0.8  # of the network, on the pixels inside a box
_COOLING_SHARE = 0.8  # of the steps, over which the rate falls to nothing
_THREADS = 2  # the same on every machine, so that the model is too
_SAMPLE_CROPS = 8
_HEAD_STEPS, _HEAD_PACE = 30, 35
_WARM_UP_STEPS = 10
_LARGE_BLOCK_BYTES = 30 << 20


@dataclass(frozen=True)
class BoxedClasses:
    """Flags by the network's class numbers."""

    has_boxes: Array
    is_separated: Array
    """Whether it is fruit whose boxes the network learns to give."""


def training_steps(
    layers: Layers, cropper: Cropper, boxed: BoxedClasses, steps: int, top_rate: float, seed: int
) -> Iterator[None]:
    """Changes `layers` in place, one step for each turn."""
    # Once glibc has freed one large block, it keeps smaller ones for reuse. Or it would ask the kernel for each.
    np.empty(_LARGE_BLOCK_BYTES, np.uint8)
    randoms = [np.random.default_rng([seed, thread]) for thread in range(_THREADS)]
    batch = cropper.batch(_SAMPLE_CROPS, randoms[0])
    sample = layers.forward(batch.frames)
    _fit_mask_head(layers, sample, batch, boxed, _HEAD_PACE * top_rate)
    optimisers = [LayerOptimiser(layer, sample) for layer in layers.convolutions]
    with ThreadPoolExecutor(_THREADS) as threads:
        for step in range(steps):
            share_done = step / steps
            own_say = _MOST_OWN_SAY * min(1, 2 * share_done)
            by_thread = threads.map(partial(_gradients, layers, cropper, boxed, own_say), randoms)
            gradients = [sum(parts) for parts in zip(*by_thread, strict=True)]
            # Every batch gets the same say, so that one with a wrong label cannot swamp the momentum.
            length = float(np.sqrt(sum(np.vdot(part, part) for part in gradients))) + 1e-9
            gradients = [part / length for part in gradients]

            rate = top_rate * min((step + 1) / _WARM_UP_STEPS, 1, (1 - share_done) / _COOLING_SHARE)
            list(threads.map(partial(LayerOptimiser.step, rate=rate), optimisers, gradients[::2], gradients[1::2]))
            yield


def _fit_mask_head(layers: Layers, sample: ForwardPass, batch: Batch, boxed: BoxedClasses, rate: float) -> None:
    """The last layer starts far from right for a new class. Alone it can take long steps, and they cost little."""
    [head] = [layer for layer in layers.convolutions if layer.result == MASK]
    optimiser = LayerOptimiser(head, sample)
    patches = sample.patches[MASK]
    for step in range(_HEAD_STEPS):
        gradient = mask_gradient(head.apply(patches), batch.classes, batch.sureness, ~boxed.has_boxes, own_say=0)
        optimiser.step(*head.own_gradients(patches, gradient), rate=rate * (1 - step / _HEAD_STEPS))


def _gradients(
    layers: Layers, cropper: Cropper, boxed: BoxedClasses, own_say: float, random: np.random.Generator
) -> list[Array]:
    batch = cropper.batch(_CROPS_A_THREAD, random)
    forward = layers.forward(batch.frames)
    by_result = {MASK: mask_gradient(forward.values[MASK], batch.classes, batch.sureness, ~boxed.has_boxes, own_say)}
    if BOXES in forward.values:
        cells = forward.values[BOXES]
        targets = np.stack([cell_targets(boxes, cells.shape[1]) for boxes in batch.fruit_boxes])
        stride = CELL_PX // 2
        cell_classes = batch.classes[:, stride // 2 :: stride, stride // 2 :: stride]
        # Fruit that is drawn but has no box says nothing about boxes.
        is_background = (cell_classes != UNLABELLED) & ~np.isin(cell_classes, np.flatnonzero(boxed.is_separated))
        by_result[BOXES] = box_gradient(cells, targets, is_background)
    return layers.backward(forward, by_result)
