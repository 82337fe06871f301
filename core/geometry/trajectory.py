"""A rig's pose over time."""

from dataclasses import dataclass

from ..arrays import Bools, Floats
from .rotations import matrix_from_quat_xyzw, quat_xyzw_from_matrix, rigid, slerp
from .timing import bracket, lerp

# Across a longer drop-out, a head or a hand has turned too far for interpolation to be trusted.
MAX_GAP_S = 0.25
# A trajectory often starts or ends a sample short of its video.
END_SLACK_S = 0.02


@dataclass(frozen=True)
class Trajectory:
    time: Floats  # [N] seconds, strictly increasing
    position: Floats  # [N, 3] the rig in the world
    quat_xyzw: Floats  # [N, 4] R_world_rig

    @classmethod
    def from_poses(cls, time: Floats, T_world_rig: Floats) -> "Trajectory":
        return cls(time, T_world_rig[:, :3, 3].copy(), quat_xyzw_from_matrix(T_world_rig[:, :3, :3]))

    def at(self, time: Floats) -> Floats:
        """T_world_rig [len(time), 4, 4]. The first and last poses hold outside the samples."""
        before, after, mix, _ = bracket(self.time, time, MAX_GAP_S)
        quats = slerp(self.quat_xyzw[before], self.quat_xyzw[after], mix)
        return rigid(matrix_from_quat_xyzw(quats), lerp(self.position, before, after, mix))

    def covers(self, time: Floats) -> Bools:
        """Whether the pose at each time is known, rather than held or guessed across a drop-out."""
        inside = time.clip(self.time[0], self.time[-1])
        return bracket(self.time, inside, MAX_GAP_S)[3] & (abs(time - inside) <= END_SLACK_S)
