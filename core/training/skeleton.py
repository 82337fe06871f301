"""Forward kinematics from a build, with tables that stay on the device, as a CUDA graph needs."""

import torch
from torch import Tensor, nn

from ..body.kinematics import CARRIERS
from ..body.skeleton import ANCESTRY, KEYPOINT_POINTS, STRETCH, TEMPLATE_BONES


class Skeleton(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        for name, table in (("stretch", STRETCH), ("bones", TEMPLATE_BONES), ("descent", ANCESTRY.T.copy())):
            self.register_buffer(name, torch.tensor(table, dtype=torch.float32), persistent=False)
        for name, rows in (("carriers", CARRIERS), ("keypoints", KEYPOINT_POINTS)):
            self.register_buffer(name, torch.tensor(rows), persistent=False)

    def forward(self, build: Tensor, turns: Tensor, pelvis: Tensor) -> Tensor:
        """Points [B, T, 35, 3] of builds [B, 14]."""
        bones = self.bones * (build @ self.stretch).exp().reshape(-1, 1, *self.bones.shape)
        turned = (turns.index_select(2, self.carriers) * bones[..., None, :]).sum(-1)
        return pelvis[:, :, None] + (turned.transpose(2, 3) @ self.descent).transpose(2, 3)

    def keypoints_of(self, points: Tensor) -> Tensor:
        return points.index_select(2, self.keypoints)
