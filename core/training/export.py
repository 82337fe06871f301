"""LAMP-Net to ONNX and back. One file serves for tracking and as the start of a fine-tuning."""

import io
import json
import tempfile
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from ..body.skeleton import BUILD_NAMES, KEYPOINTS
from ..files import replacing
from ..tracking.inference import load_network
from ..tracking.network.contract import (
    DRAFT_NAMES,
    HAS_DRAFT,
    VERSION,
    WINDOW_FRAMES,
    NetworkInput,
    NetworkOutput,
)
from .network import LampNet, NetworkSize

_PREFIX, _HALF = "network.", ":half"
# Layers that files written up to release 0.2.0 store under other names.
_RENAMED = {"glimpse": "shortcut", "doubt": "uncertainty", "judge": "ray_weights"}


class _Answer(nn.Module):
    def __init__(self, network: LampNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        given, draft = inputs[: len(NetworkInput._fields)], inputs[len(NetworkInput._fields) :]
        return tuple(self.network(NetworkInput(*given), NetworkOutput(*draft) if draft else None)[-1])


def write_onnx(state: dict[str, Tensor], size: NetworkSize, path: Path) -> None:
    """Weights are stored at half precision, under their names in `state`, and run at full precision."""
    model = _simplified(_trace(size, with_draft=False))
    if size.takes_drafts:
        model.graph.CopyFrom(_either(_simplified(_trace(size, with_draft=True)).graph, model.graph))
    for weight in [entry for entry in model.graph.input if entry.name.startswith(_PREFIX)]:
        half = state[weight.name.removeprefix(_PREFIX)].detach().cpu().half().numpy()
        model.graph.initializer.append(numpy_helper.from_array(half, weight.name + _HALF))
        cast = helper.make_node("Cast", [weight.name + _HALF], [weight.name], to=onnx.TensorProto.FLOAT)
        model.graph.node.insert(0, cast)
        model.graph.input.remove(weight)
    helper.set_model_props(model, {"lamp_mocap_version": str(VERSION), "size": json.dumps(asdict(size))})
    with replacing(path) as scratch:
        onnx.save(model, scratch)


def _either(with_draft: onnx.GraphProto, without: onnx.GraphProto) -> onnx.GraphProto:
    """One graph that runs one of the two, on inputs and weights that they share."""
    inputs = {entry.name: entry for graph in (with_draft, without) for entry in graph.input}
    inputs[HAS_DRAFT] = helper.make_tensor_value_info(HAS_DRAFT, onnx.TensorProto.BOOL, [])
    branches: dict[str, Any] = {}
    for name, graph in (("then_branch", with_draft), ("else_branch", without)):
        branch = helper.make_graph(graph.node, name, [], graph.output, graph.initializer)
        own = {entry.name: f"_{entry.name}" for entry in branch.output}  # the outer graph has these names
        for node in branch.node:
            for values in (node.input, node.output):
                values[:] = [own.get(value, value) for value in values]
        for entry in branch.output:
            entry.name = own[entry.name]
        branches[name] = branch
    choice = helper.make_node("If", [HAS_DRAFT], NetworkOutput._fields, **branches)
    return helper.make_graph([choice], without.name, list(inputs.values()), without.output)


def _trace(size: NetworkSize, with_draft: bool) -> bytes:
    """The graph for one window and any number of cameras, with the weights as inputs."""
    rays = (1, WINDOW_FRAMES, 3, KEYPOINTS)
    shapes = ((*rays[:3], 3), (*rays, 3), rays, (1, 2), (1, len(BUILD_NAMES) + 1))
    network, traced = LampNet(size), io.BytesIO()
    given = NetworkInput(*map(torch.rand, shapes))
    draft = [torch.rand(x.shape) for x in network(given)[-1]] if with_draft else []
    for parameter in network.parameters():  # the exporter would merge those that start out equal
        nn.init.normal_(parameter)
    with warnings.catch_warnings(action="ignore"):  # tracing remarks on every constant
        torch.onnx.export(
            _Answer(network).eval(),
            (*given, *draft),
            traced,
            export_params=False,
            input_names=(*NetworkInput._fields, *DRAFT_NAMES[: len(draft)]),
            output_names=NetworkOutput._fields,
            dynamic_axes={name: {2: "cameras"} for name in NetworkInput._fields[:3]},
            opset_version=20,
            do_constant_folding=False,
            dynamo=False,
        )
    return traced.getvalue()


def _simplified(traced: bytes) -> onnx.ModelProto:
    """With constants folded and inner values given short names, so that every user's load is quicker."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 3
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "graph.onnx"))
        onnxruntime.InferenceSession(traced, options, providers=["CPUExecutionProvider"])
        model = onnx.load(options.optimized_model_filepath)
    graph = model.graph
    names = {entry.name: entry.name for entry in (*graph.input, *graph.output, *graph.initializer)} | {"": ""}
    for node in graph.node:
        node.name = node.doc_string = ""
        for values in (node.input, node.output):
            values[:] = [names.setdefault(name, f"_{len(names)}") for name in values]
    del graph.value_info[:]
    standard = [entry for entry in model.opset_import if not entry.domain]
    return helper.make_model(graph, opset_imports=standard, ir_version=model.ir_version)


def read_onnx(path: Path) -> LampNet:
    load_network(path)  # refuses anything but our own weights, with a clear message
    model = onnx.load(path, load_external_data=False)
    network = LampNet(NetworkSize(**json.loads({p.key: p.value for p in model.metadata_props}["size"])))
    state = (
        network.state_dict()
    )  # the early blocks' uncertainties are not exported, and start again from zero
    for tensor in model.graph.initializer:
        if tensor.name.endswith(_HALF):
            path_in_network = tensor.name.removeprefix(_PREFIX).removesuffix(_HALF).split(".")
            name = ".".join(_RENAMED.get(part, part) for part in path_in_network)
            state[name] = torch.from_numpy(numpy_helper.to_array(tensor).astype(np.float32))
    network.load_state_dict(state)
    return network
