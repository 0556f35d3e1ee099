"""A large pretrained network that learns the task first, and then labels every crop for the small one."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Dinov2Model

from calibration.net.crops import CELL
from calibration.net.student import Block, Outputs

_PATCH = 14


class Teacher(nn.Module):
    def __init__(self, pretrained: str) -> None:
        super().__init__()
        self.backbone = Dinov2Model.from_pretrained(pretrained).float()
        self.context_channels = self.backbone.config.hidden_size
        self.neck = nn.Sequential(Block(2 * self.context_channels, 128, 1), Block(128, 128))
        self.box_head = nn.Sequential(Block(128, 128), nn.Conv2d(128, 5, 1))
        self.unfold = nn.Sequential(nn.Conv2d(128, 16 * 16, 1), nn.PixelShuffle(4))
        self.detail = Block(3, 16, 4, 2)
        self.mask_head = nn.Sequential(Block(32, 32), Block(32, 16), nn.Conv2d(16, 1, 1))
        self.mean: Tensor = nn.Buffer(torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.spread: Tensor = nn.Buffer(torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, frame: Tensor) -> Outputs:
        cells = [side // CELL for side in frame.shape[2:]]
        enlarged = functional.interpolate(frame.flip(1), [_PATCH * count for count in cells], mode="bilinear")
        states = self.backbone((enlarged - self.mean) / self.spread, output_hidden_states=True)
        middle = functional.layer_norm(states.hidden_states[7], [self.context_channels])
        early, late = (
            tokens[:, 1:].transpose(1, 2).unflatten(2, cells) for tokens in (middle, states.last_hidden_state)
        )
        context = self.neck(torch.cat([early, late], 1))
        mask = self.mask_head(torch.cat([self.unfold(context), self.detail(frame)], 1))
        return Outputs(mask, self.box_head(context), late, context)
