"""The extension's preferences."""

from ..core.body.model import BodyModel, default_body


def body_model() -> BodyModel:
    return default_body()
