"""LAMP-Net to ONNX and back. One file serves for tracking and as the start of a fine-tuning."""

import io
import json
import warnings
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from ..body.skeleton import BUILD_NAMES, KEYPOINTS
from ..files import replacing
from ..tracking.contract import VERSION, WINDOW_FRAMES, NetworkInput, NetworkOutput
from ..tracking.inference import load_network
from .network import LampNet, NetworkSize

_PREFIX, _HALF = "network.", ":half"


class _Answer(nn.Module):
    def __init__(self, network: LampNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, *given: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network(*given)[-1])


def write_onnx(state: dict[str, Tensor], size: NetworkSize, path: Path) -> None:
    """Weights are stored at half precision, under their names in `state`, and run at full precision."""
    network = LampNet(size)
    with torch.no_grad():  # the exporter merges parameters that are equal, and drops their names
        for parameter in network.parameters():
            parameter.normal_()
    rays = (2, WINDOW_FRAMES, 3, KEYPOINTS)
    shapes = ((*rays[:3], 3), (*rays, 3), rays, (2, 2), (2, len(BUILD_NAMES) + 1))
    axes = {name: {0: "windows"} for name in NetworkInput._fields + NetworkOutput._fields}
    axes |= {name: {0: "windows", 2: "cameras"} for name in NetworkInput._fields[:3]}
    traced = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # tracing remarks on every constant
        torch.onnx.export(
            _Answer(network).eval(),
            tuple(torch.rand(shape) for shape in shapes),
            traced,  # type: ignore[arg-type]
            input_names=NetworkInput._fields,
            output_names=NetworkOutput._fields,
            dynamic_axes=axes,
            opset_version=20,
            do_constant_folding=False,
            dynamo=False,
        )
    model = onnx.load_from_string(traced.getvalue())
    for tensor in model.graph.initializer:
        if (name := tensor.name).removeprefix(_PREFIX) in state:
            half = state[name.removeprefix(_PREFIX)].detach().cpu().half().numpy()
            tensor.CopyFrom(numpy_helper.from_array(half, name + _HALF))
            model.graph.node.insert(
                0, helper.make_node("Cast", [name + _HALF], [name], to=onnx.TensorProto.FLOAT)
            )
    for node in model.graph.node:
        node.name = node.doc_string = ""
    helper.set_model_props(model, {"lamp_mocap_version": str(VERSION), "size": json.dumps(asdict(size))})
    with replacing(path) as scratch:
        onnx.save(model, scratch)


def read_onnx(path: Path) -> LampNet:
    load_network(path)  # refuses anything but our own weights, with a clear message
    model = onnx.load(path, load_external_data=False)
    network = LampNet(NetworkSize(**json.loads({p.key: p.value for p in model.metadata_props}["size"])))
    stored = {
        tensor.name.removeprefix(_PREFIX).removesuffix(_HALF): numpy_helper.to_array(tensor).astype(
            np.float32
        )
        for tensor in model.graph.initializer
        if tensor.name.endswith(_HALF)
    }
    # Only the last block's doubts are exported; the others' start again from zero.
    network.load_state_dict(network.state_dict() | {name: torch.from_numpy(a) for name, a in stored.items()})
    return network
