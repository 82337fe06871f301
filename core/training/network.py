"""LAMP-Net: a transformer that fits a body's motion to a window of world rays.

As in the paper, keypoint tokens attend over joints and over time, and read-out queries cross-attend to them
at every block. Unlike the paper's, every block also gives an estimate, and the next block reads the rays
again about it: what is left to explain gets smaller, so the last blocks work in millimetres. For the
same reason it can start from a draft, its own earlier answer, so that each pass over a track adds depth.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..body.skeleton import BUILD_NAMES, COLLARS, KEYPOINTS, SHOULDERS
from ..geometry.rotations import matrix_from_axes
from ..tracking.network.contract import WINDOW_FRAMES, NetworkInput, NetworkOutput
from .ray_features import BODY_FEATURES, KEYPOINT_FEATURES, Anchor, RayReader
from .skeleton import Skeleton

FITTED_JOINTS = 22  # no keypoint says anything of the hands, which follow the wrists
BUILD = len(BUILD_NAMES)
# What a read-out gives for each frame: 6D rotations, the pelvis, four contacts and the pelvis's error.
FRAME_CHANNELS = (6 * FITTED_JOINTS, 3, 4, 1)
# What is read of a draft's frame: rotations, the build, contacts, and the pelvis's and keypoints' errors.
DRAFT_FEATURES = 6 * FITTED_JOINTS + BUILD + 4 + 1 + KEYPOINTS
HEAD_WIDTH = 32
LOG_USUAL_ERROR = -3.0  # where the predicted errors start: 5 cm, or 5% of a length
# A joint's 6D form leads with the axis that its bone lies along: X for the arms, Y for the rest.
ALONG_X = [joint in COLLARS or joint >= SHOULDERS[0] for joint in range(FITTED_JOINTS)]


@dataclass(frozen=True)
class NetworkSize:
    blocks: int
    width: int  # of keypoint tokens
    readout_width: int
    frames_per_token: int
    extra_layers: int = 0  # on the read-out of each block, where a layer costs little
    takes_drafts: bool = False


SIZES = {
    "tiny": NetworkSize(2, 32, 64, 4, takes_drafts=True),
    "default": NetworkSize(3, 64, 192, 4, extra_layers=2, takes_drafts=True),
    "large": NetworkSize(4, 128, 320, 4, takes_drafts=True),
    "paper": NetworkSize(3, 512, 512, 1),
}


def _heads(x: Tensor) -> Tensor:
    return x.reshape(-1, x.shape[-2], x.shape[-1] // HEAD_WIDTH, HEAD_WIDTH).transpose(1, 2)


def _attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    """Attention along the last axis but one. Written out: fused kernels are slower on so few tokens."""
    logits = _heads(query) @ _heads(key).transpose(2, 3) * HEAD_WIDTH**-0.5
    weights = (logits if bias is None else logits + bias).softmax(-1).to(value.dtype)
    return (weights @ _heads(value)).transpose(1, 2).reshape(-1, *query.shape[1:])


class SelfAttention(nn.Module):
    """Given `steps`, each head learns a bias for each distance in time, at first preferring the near."""

    lags: Tensor

    def __init__(self, width: int, steps: int = 0) -> None:
        super().__init__()
        self.norm, self.qkv, self.out = (
            nn.LayerNorm(width),
            nn.Linear(width, 3 * width),
            nn.Linear(width, width),
        )
        self.bias = None
        if steps:
            slopes = torch.logspace(0, -2, width // HEAD_WIDTH)[:, None]
            self.bias = nn.Parameter(-slopes * torch.arange(1 - steps, steps).abs() / 4)
            lags = torch.arange(steps)[:, None] - torch.arange(steps) + steps - 1
            self.register_buffer("lags", lags, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.qkv(self.norm(x)).chunk(3, -1)
        return x + self.out(
            _attend(query, key, value, None if self.bias is None else 4 * self.bias[:, self.lags])
        )


def _feed_forward(width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.GELU(), nn.Linear(3 * width, width)
    )


class ReadoutLayer(nn.Module):
    """More room for knowing how people move. It starts as the identity, so a trained network can gain one."""

    def __init__(self, width: int, steps: int) -> None:
        super().__init__()
        self.over_time, self.mix = SelfAttention(width, steps), _feed_forward(width)
        for parameter in (*self.over_time.out.parameters(), *self.mix[-1].parameters()):
            nn.init.zeros_(parameter)

    def forward(self, queries: Tensor) -> Tensor:
        queries = self.over_time(queries)
        return queries + self.mix(queries)


class Block(nn.Module):
    """Updates keypoint tokens [B, S, 21, W] and read-out queries [B, S, R] from the features of the rays."""

    def __init__(self, size: NetworkSize) -> None:
        super().__init__()
        width, readout, self.frames = size.width, size.readout_width, size.frames_per_token
        steps, shortcut = WINDOW_FRAMES // self.frames, max(width // 8, 8)
        self.embed_keypoints = nn.Linear(self.frames * KEYPOINT_FEATURES, width)
        self.embed_body = nn.Linear(self.frames * BODY_FEATURES, readout)
        self.embed_readout = nn.Sequential(nn.LayerNorm(readout), nn.Linear(readout, width))
        self.over_joints, self.over_time = SelfAttention(width), SelfAttention(width, steps)
        self.mix = _feed_forward(width)
        self.token_norm, self.query_norm = nn.LayerNorm(width), nn.LayerNorm(readout)
        self.query, self.key_value = nn.Linear(readout, width), nn.Linear(width, 2 * width)
        # Beside attention, a narrow slice of every token goes straight to its read-out.
        self.shortcut, self.gather = (
            nn.Linear(width, shortcut),
            nn.Linear(width + KEYPOINTS * shortcut, readout),
        )
        self.readout_time, self.readout_mix = SelfAttention(readout, steps), _feed_forward(readout)
        self.extra = nn.Sequential(*(ReadoutLayer(readout, steps) for _ in range(size.extra_layers)))

    def forward(
        self, tokens: Tensor, queries: Tensor, keypoints: Tensor, body: Tensor
    ) -> tuple[Tensor, Tensor]:
        steps = queries.shape[1]
        grouped = keypoints.reshape(-1, steps, self.frames, KEYPOINTS, KEYPOINT_FEATURES).transpose(2, 3)
        queries = queries + self.embed_body(body.reshape(-1, steps, self.frames * BODY_FEATURES))
        tokens = tokens + self.embed_keypoints(grouped.flatten(3)) + self.embed_readout(queries)[:, :, None]
        tokens = self.over_time(self.over_joints(tokens).transpose(1, 2)).transpose(1, 2)
        tokens = tokens + self.mix(tokens)
        normed = self.token_norm(tokens)
        key, value = self.key_value(normed).chunk(2, -1)
        attended = _attend(self.query(self.query_norm(queries))[:, :, None], key, value)[:, :, 0]
        queries = queries + self.gather(torch.cat([attended, self.shortcut(normed).flatten(2)], -1))
        queries = self.readout_time(queries)
        return tokens.contiguous(), self.extra(queries + self.readout_mix(queries))


class Head(nn.Module):
    """A block's correction to the running estimate, and its uncertainties."""

    along_x: Tensor
    gain: Tensor

    def __init__(self, size: NetworkSize, index: int) -> None:
        super().__init__()
        self.norm, self.token_norm = nn.LayerNorm(size.readout_width), nn.LayerNorm(size.width)
        self.skeleton = Skeleton()
        self.frames = nn.Linear(size.readout_width, size.frames_per_token * sum(FRAME_CHANNELS))
        self.build = nn.Linear(size.readout_width, 2 * BUILD + 1)
        self.uncertainty = nn.Linear(size.width, size.frames_per_token)
        for parameter in (
            *self.frames.parameters(),
            *self.build.parameters(),
            *self.uncertainty.parameters(),
        ):
            nn.init.zeros_(parameter)
        self.register_buffer("along_x", torch.tensor(ALONG_X)[:, None, None], persistent=False)
        # Later blocks make finer corrections.
        self.register_buffer("gain", torch.tensor([0.2 / 2.5**index]), persistent=False)

    def forward(
        self,
        tokens: Tensor,
        queries: Tensor,
        axes: Tensor,
        pelvis: Tensor,
        build: Tensor,
        known_build: Tensor,
    ) -> tuple[Tensor, NetworkOutput, Tensor]:
        """The corrected 6D rotations [B, T, 22, 2, 3], the whole estimate, and its keypoints."""
        queries = self.norm(queries)
        frames = self.frames(queries).reshape(-1, WINDOW_FRAMES, sum(FRAME_CHANNELS))
        turn, shift, contact_logits, log_error = frames.split(FRAME_CHANNELS, -1)
        axes = axes + self.gain * turn.reshape(-1, WINDOW_FRAMES, FITTED_JOINTS, 2, 3)
        pelvis = pelvis + 0.6 * self.gain * shift
        votes = self.build(queries)
        votes = (votes[..., 1:] * votes[..., :1].softmax(1)).sum(1)
        build = _unless_known(build + 0.2 * self.gain * votes[:, :BUILD], known_build)
        matrices = matrix_from_axes(axes[..., 0, :], axes[..., 1, :])
        turns = torch.where(self.along_x, matrices, matrices.roll(1, -1))
        turns = torch.cat([turns, turns[:, :, -2:]], 2)
        uncertainty = (
            self.uncertainty(self.token_norm(tokens)).transpose(2, 3).reshape(-1, WINDOW_FRAMES, KEYPOINTS)
        )
        errors = (log_error[..., 0] + LOG_USUAL_ERROR, uncertainty + LOG_USUAL_ERROR)
        output = NetworkOutput(
            turns, pelvis, contact_logits, *errors, build, votes[:, BUILD:] + LOG_USUAL_ERROR
        )
        return axes, output, self.skeleton.keypoints_of(self.skeleton(build, turns, pelvis).detach())


class LampNet(nn.Module):
    upright: Tensor

    def __init__(self, size: NetworkSize) -> None:
        super().__init__()
        self.size, self.anchor, self.skeleton = size, Anchor(), Skeleton()
        self.bfloat16_blocks = False  # training sets it where the hardware makes that faster
        # One stage more, of the second's fineness, stands in for the first when there is a draft.
        ranks = [*range(size.blocks), *[1] * size.takes_drafts]
        self.readers = nn.ModuleList(RayReader(first=rank == 0) for rank in ranks)
        self.blocks = nn.ModuleList(Block(size) for _ in ranks)
        self.heads = nn.ModuleList(Head(size, rank) for rank in ranks)
        self.keypoint_embedding = nn.Parameter(0.5 * torch.randn(KEYPOINTS, size.width))
        steps = WINDOW_FRAMES // size.frames_per_token
        self.query_embedding = nn.Parameter(0.05 * torch.randn(steps, size.readout_width))
        self.embed_build = nn.Linear(BUILD + 1, size.readout_width)
        if size.takes_drafts:
            self.embed_draft = nn.Linear(DRAFT_FEATURES, size.readout_width)
        upright = [((1.0, 0, 0), (0, 0, 1)) if along else ((0, 0, 1), (0, -1, 0)) for along in ALONG_X]
        self.register_buffer("upright", torch.tensor(upright), persistent=False)

    def forward(self, given: NetworkInput, draft: NetworkOutput | None = None) -> list[NetworkOutput]:
        """Each block's estimate. The last is the answer."""
        origins, directions, scores, floor, known_build = given
        anchor, heading = self.anchor(origins, directions, scores)
        # Work about the middle of the anchor's path, facing the way that the cameras mostly look.
        middle = anchor.mean(1, keepdim=True)
        back = torch.stack([heading[:, 0], -heading[:, 1]], 1)
        rays = _yaw(origins - middle[:, :, None], back), _yaw(directions, back), scores
        floor = torch.stack([floor[:, 0] - middle[:, 0, 2], floor[:, 1]], 1)

        hint = self.embed_build(torch.cat([5 * known_build[:, :-1], known_build[:, -1:]], 1))
        queries, stages = self.query_embedding + hint[:, None], list(range(self.size.blocks))
        if draft is None or not self.size.takes_drafts:
            axes = self.upright.expand(1, WINDOW_FRAMES, -1, -1, -1)
            pelvis, build = _yaw(anchor - middle, back), 0 * known_build[:, :-1]
            estimate = pelvis[:, :, None].repeat(1, 1, KEYPOINTS, 1)
        else:
            columns = _yaw(draft.turns.transpose(3, 4), back)
            fitted = columns[:, :, :FITTED_JOINTS]
            axes = torch.where(self.heads[0].along_x, fitted[..., :2, :], fitted[..., 1:, :]).contiguous()
            pelvis, build = _yaw(draft.pelvis - middle, back), _unless_known(draft.fitted_build, known_build)
            estimate = self.skeleton.keypoints_of(self.skeleton(build, columns.transpose(3, 4), pelvis))
            queries, stages[0] = queries + self._read_draft(draft, axes, build), self.size.blocks
        # Starting values hang on the queries, so that every block sees the same shapes and is compiled once.
        zero = 0 * queries[:, :1, :1]
        tokens = self.keypoint_embedding + 0 * queries[:, :, None, :1]
        axes, pelvis, build, outputs = axes + zero[..., None, None], pelvis + zero, build + zero[:, 0], []
        for stage in stages:
            with torch.autocast(
                origins.device.type, torch.bfloat16, self.bfloat16_blocks, cache_enabled=False
            ):
                features = self.readers[stage](*rays, estimate.detach(), floor)
                tokens, queries = self.blocks[stage](tokens, queries, *features)
            axes, output, estimate = self.heads[stage](tokens, queries, axes, pelvis, build, known_build)
            pelvis, build = output.pelvis, output.fitted_build
            turns = _yaw(output.turns.transpose(3, 4), heading).transpose(3, 4)
            outputs.append(output._replace(turns=turns, pelvis=_yaw(pelvis, heading) + middle))
        return outputs

    def _read_draft(self, draft: NetworkOutput, axes: Tensor, build: Tensor) -> Tensor:
        """What the rays about the draft's keypoints do not show: rotations, contacts and uncertainties."""
        uncertainties = (
            torch.cat([draft.log_pelvis_error[..., None], draft.log_keypoint_error], 2) - LOG_USUAL_ERROR
        )
        builds = 5 * build[:, None].expand(-1, WINDOW_FRAMES, -1)
        frames = torch.cat([axes.flatten(2), builds, draft.contact_logits.sigmoid(), uncertainties], 2)
        steps = len(self.query_embedding)
        return self.embed_draft(frames.reshape(-1, steps, self.size.frames_per_token, DRAFT_FEATURES).mean(2))


def _unless_known(build: Tensor, known_build: Tensor) -> Tensor:
    return build + known_build[:, -1:] * (known_build[:, :-1] - build)


def _yaw(vectors: Tensor, heading: Tensor) -> Tensor:
    """Vectors [B, ..., 3] turned about Z by the angle whose cosine and sine are `heading` [B, 2]."""
    x, y, z = vectors.unbind(-1)
    cos, sin = heading.reshape(-1, *[1] * (x.ndim - 1), 2).unbind(-1)
    return torch.stack([cos * x - sin * y, sin * x + cos * y, z], -1)
