"""LAMP-Net on a scene's mirror image. It errs differently there, so a mean of both cancels some error."""

from ...arrays import AnyArray, like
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
    return answer._replace(
        turns=mirror_turns(answer.turns),
        pelvis=answer.pelvis * like((-1, 1, 1), answer.pelvis),
        contact_logits=mirror_contacts(answer.contact_logits),
        log_keypoint_error=answer.log_keypoint_error[..., _KEYPOINTS],
    )


def mirror_turns(turns: AnyArray) -> AnyArray:
    flip = like((-1, 1, 1), turns)
    return turns[:, :, _JOINTS] * (flip[:, None] * flip)


def mirror_contacts(contacts: AnyArray) -> AnyArray:
    return contacts[..., _CONTACTS]
