"""LAMP-Net on a scene's mirror image. It errs differently there, so a mean of both cancels some error."""

from ...arrays import like
from ...body.skeleton import CONTACT_NAMES, JOINT_NAMES, KEYPOINT_NAMES, mirrored
from .contract import NetworkInput, NetworkOutput

_JOINTS, _KEYPOINTS, _CONTACTS = map(mirrored, (JOINT_NAMES, KEYPOINT_NAMES, CONTACT_NAMES))


def mirror_input(given: NetworkInput) -> NetworkInput:
    flip = like((-1, 1, 1), given.origins)
    return given._replace(
        origins=given.origins * flip,
        directions=given.directions[..., _KEYPOINTS, :] * flip,
        scores=given.scores[..., _KEYPOINTS],
    )


def mirror_output(answer: NetworkOutput) -> NetworkOutput:
    flip = like((-1, 1, 1), answer.pelvis)
    return answer._replace(
        turns=answer.turns[:, :, _JOINTS] * (flip[:, None] * flip),
        pelvis=answer.pelvis * flip,
        contact_logits=answer.contact_logits[..., _CONTACTS],
        log_keypoint_error=answer.log_keypoint_error[..., _KEYPOINTS],
    )
