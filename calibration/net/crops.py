"""Random crops of the atlas, at any scale and angle, with recoloured and pasted fruit, and their targets."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from calibration.net.atlas import Atlas

SIDE = 256
CELL = 8


class Crops(NamedTuple):
    picture: Tensor
    mask: Tensor
    exact: Tensor
    instances: Tensor


class BoxTargets(NamedTuple):
    """For each cell."""

    centreness: Tensor
    reaches: Tensor
    """To the left, top, right and bottom of its fruit's box, in cells."""
    weight: Tensor
    """Each fruit's cells add up to 1."""


def uniform(low: float, high: float, like: Tensor, channels: int = 1) -> Tensor:
    """One number for each picture of a batch, and channel if asked."""
    return torch.empty(len(like), channels, 1, 1, device=like.device).uniform_(low, high)


def sometimes(chance: float, like: Tensor) -> Tensor:
    return uniform(0, 1, like) < chance


def clouds(like: Tensor, cells: int, channels: int = 1) -> Tensor:
    """Smooth noise, mostly between -2 and 2."""
    coarse = torch.randn(len(like), channels, cells, cells, device=like.device)
    return functional.interpolate(coarse, like.shape[2:], mode="bilinear")


class Cropper:
    def __init__(self, atlas: Atlas, device: torch.device) -> None:
        layers = (atlas.picture, atlas.mask[..., None], atlas.exact[..., None], atlas.instances[..., None])
        picture, mask, exact, instances = (
            torch.tensor(a, device=device).permute(2, 0, 1)[None].float() for a in layers
        )
        self._smooth, self._whole = torch.cat([picture / 255, mask], 1), torch.cat([exact, instances], 1)
        self._centres = torch.tensor(atlas.centres, device=device).float()
        self._size = torch.tensor(atlas.mask.shape[::-1], device=device)
        self._ids = int(atlas.instances.max()) + 1

    def crops(self, count: int) -> Crops:
        base = self._cut(count)
        # Fruit from a second crop hang in front, with some leaf-like holes: more clusters and more occlusion.
        front = Crops(*(part.roll(1, 0) for part in base))
        pasted = sometimes(0.35, base.mask) * (clouds(base.mask, 20) > uniform(-2.5, -0.7, base.mask)) * front.mask
        solid = pasted > 0.5
        return Crops(
            torch.lerp(base.picture, front.picture, pasted),
            torch.maximum(base.mask, pasted),
            torch.where(solid, front.exact, base.exact),
            torch.where(solid & (front.instances > 0), front.instances + self._ids, base.instances),
        )

    def _cut(self, count: int) -> Crops:
        device = self._centres.device
        centres = self._centres[torch.randint(len(self._centres), (count,), device=device)]
        usual = uniform(math.log(0.6), math.log(1.35), centres)
        zoom = (
            torch.where(sometimes(0.55, centres), usual, uniform(math.log(0.3), math.log(4), centres)).exp().flatten()
        )
        by_a_fruit = centres + uniform(-0.45, 0.45, centres, 2).flatten(1) * SIDE / zoom[:, None]
        anywhere = uniform(0.015, 0.985, centres, 2).flatten(1) * self._size
        centres = torch.where(sometimes(0.35, centres).flatten(1), by_a_fruit, anywhere)
        turn = (uniform(-math.pi, math.pi, centres) * torch.where(sometimes(0.25, centres), 1, 0.08)).flatten()
        stretch = uniform(-0.15, 0.15, centres).exp().flatten()
        across = SIDE / zoom * stretch * torch.where(sometimes(0.5, centres), 1, -1).flatten()
        down = SIDE / zoom / stretch
        rows = [across * turn.cos(), -down * turn.sin(), 2 * centres[:, 0] - self._size[0]]
        rows += [across * turn.sin(), down * turn.cos(), 2 * centres[:, 1] - self._size[1]]
        warp = torch.stack(rows, 1).view(count, 2, 3) / self._size[:, None]

        def sample(layers: Tensor, side: int, mode: str) -> Tensor:
            grid = functional.affine_grid(warp, [count, 1, side, side], align_corners=False).view(1, -1, side, 2)
            taken = functional.grid_sample(layers, grid, mode, align_corners=False)
            return taken.view(-1, count, side, side).transpose(0, 1)

        picture, mask = functional.avg_pool2d(sample(self._smooth, 2 * SIDE, "bilinear"), 2).split([3, 1], 1)
        exact, instances = sample(self._whole, SIDE, "nearest").split(1, 1)
        return Crops(_recoloured(picture, mask), mask, exact, instances.long())

    def box_targets(self, instances: Tensor) -> BoxTargets:
        count, device, cells = len(instances), instances.device, SIDE // CELL
        y, x = (
            axis.flatten() for axis in torch.meshgrid(*[torch.arange(SIDE, device=device) / CELL] * 2, indexing="ij")
        )
        ids = instances.flatten(1)
        # The background would all meet in one slot, which is slow; it is spread over slots that nothing reads.
        slots = torch.where(ids > 0, ids, 2 * self._ids + torch.arange(SIDE * SIDE, device=device) % 1024)
        table = torch.full((count, 4, 2 * self._ids + 1024), -99.0, device=device)
        extents = torch.stack([-x, -y, x + 1 / CELL, y + 1 / CELL]).expand(count, -1, -1)
        table.scatter_reduce_(2, slots[:, None].expand(-1, 4, -1), extents, "amax")

        middle = instances[..., CELL // 2 :: CELL, CELL // 2 :: CELL]
        owner = torch.where(middle > 0, middle, functional.max_pool2d(instances.float(), CELL).long()).flatten(1)
        y, x = (
            axis.flatten() for axis in torch.meshgrid(*[torch.arange(cells, device=device) + 0.5] * 2, indexing="ij")
        )
        reaches = table.gather(2, owner[:, None].expand(-1, 4, -1)) + torch.stack([x, y, -x, -y])
        sides = reaches[:, :2] + reaches[:, 2:]
        off_centre = ((reaches[:, :2] - reaches[:, 2:]) / sides.clamp(min=1)).square().sum(1)
        closeness = torch.exp(-2.5 * off_centre) * (owner > 0) * (sides.amin(1) > 0.4) * (sides.amax(1) < 2 * cells)

        def by_fruit(values: Tensor, reduction: str) -> Tensor:
            return (
                torch.zeros_like(table[:, 0])
                .scatter_reduce(1, owner, values, reduction)
                .gather(1, owner)
                .clamp(min=1e-6)
            )

        centreness, weight = closeness / by_fruit(closeness, "amax"), closeness / by_fruit(closeness, "sum")
        return BoxTargets(
            *(part.view(count, -1, cells, cells) for part in (centreness, reaches.clamp(0.05, 64), weight))
        )


def _recoloured(picture: Tensor, mask: Tensor) -> Tensor:
    """Other varieties: the fruit keep their shading, and turn anything from deep red to green."""
    green = uniform(0, 1, picture)
    hue = torch.cat([0.25 + 0.1 * green, 0.2 + 1.3 * green.clamp(max=0.6), 1 - 0.9 * (green - 0.6).clamp(min=0)], 1)
    tint = torch.lerp(torch.ones_like(hue), hue / hue.mean(1, keepdim=True), uniform(0.4, 1.1, picture))
    painted = picture.mean(1, keepdim=True) * tint * uniform(0.6, 1.05, picture)
    return torch.lerp(picture, painted.clamp(0, 1), mask * sometimes(0.3, picture) * uniform(0.6, 1, picture))
