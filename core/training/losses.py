"""The paper's four losses (parameters, joints, vertices, velocity), and those of our own extra outputs."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..body.dress import dress
from ..body.model import default_body
from ..body.skeleton import (
    CONTACT_JOINTS,
    DEFAULT_REST,
    HIP_KEYPOINTS,
    JOINTS,
    KEYPOINT_POINTS,
    LIMB_KEYPOINTS,
)
from ..tracking.network.contract import NetworkOutput
from .batches import Batch
from .skeleton import Skeleton

# Joints, vertices and velocity are weighted as in the paper, on distances that are not squared.
WEIGHTS = {
    **{"rotations": 0.4, "build": 0.6, "world": 5.0, "local": 5.0, "vertices": 1.0, "velocity": 20.0},
    **{"planted": 8.0, "contacts": 0.1, "uncertainty": 0.03},
}
SAMPLED_VERTICES, SKINNED = 128, slice(None, None, 5)  # the vertex loss is on these frames
MINOR_POINT_WEIGHT = 0.3  # of the spine, face and hands, against limbs and feet
USUAL_ERROR_M = 0.03


def _distance(a: Tensor, b: Tensor) -> Tensor:
    return ((a - b).square().sum(-1) + 1e-8).sqrt()


def frame_weights(batch: Batch) -> Tensor:
    """[B, T]: frames count fully if they were seen, a little in a short gap, and hardly at all otherwise."""
    seen = (batch.given.scores.amax((2, 3)) > 0).float()[:, None]
    near, close = (functional.max_pool1d(seen, 2 * frames + 1, 1, frames)[:, 0] for frames in (2, 15))
    return batch.truth.present * (0.7 * near + 0.29 * close + 0.01 * seen.amax(2))


class Losses(nn.Module):
    point_weights: Tensor
    skin_weights: Tensor
    skin_offsets: Tensor

    def __init__(self) -> None:
        super().__init__()
        weights = np.full(len(DEFAULT_REST), MINOR_POINT_WEIGHT)
        weights[KEYPOINT_POINTS[LIMB_KEYPOINTS] + CONTACT_JOINTS] = 1
        # Vertices are drawn evenly from the joints' skin, since the mesh itself is mostly face and fingers.
        skin = dress(default_body(), DEFAULT_REST)
        odds = (skin.weights / skin.weights.sum(0)).sum(1).astype(float)
        chosen = np.random.default_rng(0).choice(len(odds), SAMPLED_VERTICES, False, odds / odds.sum())
        offsets = skin.weights[chosen, :, None] * (skin.vertices[chosen, None] - DEFAULT_REST[:JOINTS])
        tables = {
            "point_weights": weights / weights.sum(),
            "skin_weights": skin.weights[chosen],
            "skin_offsets": offsets,
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table, dtype=torch.float32))
        self.register_buffer("contact_joints", torch.tensor(CONTACT_JOINTS))
        self.skeleton = Skeleton()

    def forward(self, output: NetworkOutput, batch: Batch, weight: Tensor) -> tuple[Tensor, Tensor]:
        """One block's loss, and its mean errors [2] in the world and with the hips aligned."""
        truth = batch.truth

        def over_time(values: Tensor, by: Tensor = weight) -> Tensor:
            return (values * by).sum(1) / (by.sum(1) + 1)

        miss = self.skeleton(output.fitted_build, output.turns, output.pelvis) - truth.points
        hips = sum(miss[:, :, KEYPOINT_POINTS[hip], None] for hip in HIP_KEYPOINTS) / 2
        local_miss, zero = miss - hips, torch.zeros_like(hips)
        local, slip = _distance(local_miss, zero), _distance(miss[:, 1:], miss[:, :-1])
        vertex_miss = torch.einsum("vj,btjc->btvc", self.skin_weights, local_miss[:, SKINNED, :JOINTS])
        vertex_miss = vertex_miss + torch.einsum(
            "vjd,btjcd->btvc", self.skin_offsets, (output.turns - truth.turns)[:, SKINNED]
        )
        pairs = weight[:, 1:] * truth.present[:, :-1]
        build_miss = (output.fitted_build - truth.build).abs()
        unknown = (1 - batch.given.build[:, -1]) * weight.amax(1)
        terms = {
            "rotations": over_time(_distance(output.turns.flatten(3), truth.turns.flatten(3)).mean(2)),
            "build": (build_miss.mean(1) + 0.5 * build_miss[:, 0]) * unknown,
            "world": over_time((_distance(miss, zero) * self.point_weights).sum(2)),
            "local": over_time((local * self.point_weights).sum(2)),
            "vertices": over_time(_distance(vertex_miss, zero[:, SKINNED]).mean(2), weight[:, SKINNED]),
            "velocity": over_time((slip * self.point_weights).sum(2), pairs),
            "planted": over_time(
                (slip.index_select(2, self.contact_joints) * truth.contacts[:, 1:]).mean(2), pairs
            ),
            "contacts": over_time(
                functional.binary_cross_entropy_with_logits(
                    output.contact_logits, truth.contacts.float(), reduction="none"
                ).mean(2)
            ),
            "uncertainty": over_time(
                _laplace_nll(output.log_pelvis_error, _distance(hips, zero)[..., 0])
                + _laplace_nll(output.log_keypoint_error, self.skeleton.keypoints_of(local)).mean(2)
            )
            + unknown * _laplace_nll(output.log_build_error, build_miss).mean(1),
        }
        errors = torch.stack([terms["world"].mean(), terms["local"].mean()]).detach()
        # A millimetre matters more where the views allow millimetres.
        for name, by in (("velocity", "local"), ("local", "local"), ("world", "world")):
            terms[name] = terms[name] * (2 * USUAL_ERROR_M / (terms[by].detach() + USUAL_ERROR_M)) ** 0.7
        return torch.stack([WEIGHTS[name] * term.mean() for name, term in terms.items()]).sum(), errors


def _laplace_nll(log_expected: Tensor, error: Tensor) -> Tensor:
    """Least when `log_expected` is the logarithm of the mean error. It does not move the estimate itself."""
    return error.detach() * (-log_expected).exp() + log_expected
