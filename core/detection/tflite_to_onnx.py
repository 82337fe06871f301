"""Converting BlazePose's TensorFlow Lite files to ONNX. It knows only the operators that they use.

Tensors stay channels-last; onnxruntime cancels the transposes between convolutions as it loads the model.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import tflite
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from scipy.sparse import csr_array

_TYPES = {tflite.TensorType.FLOAT32: "<f4", tflite.TensorType.FLOAT16: "<f2", tflite.TensorType.INT32: "<i4"}
_INDEX_VECTORS = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}


def convert(flatbuffer: bytes, outputs: Sequence[str]) -> bytes:
    """The ONNX model that computes the named outputs, with its weights still in half precision."""
    return _Converter(flatbuffer).model(outputs).SerializeToString()


class _Converter:
    def __init__(self, flatbuffer: bytes) -> None:
        self.source = tflite.Model.GetRootAsModel(flatbuffer, 0)
        self.graph = self.source.Subgraphs(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.values: dict[int, Any] = {self.graph.Inputs(0): "image"}  # a constant, or a node's name

    def model(self, outputs: Sequence[str]) -> onnx.ModelProto:
        for operator in map(self.graph.Operators, range(self.graph.OperatorsLength())):
            self.values[operator.Outputs(0)] = self._translate(operator)
        tensors = {self.graph.Tensors(index).Name().decode(): index for index in self.graph.OutputsAsNumpy()}
        self.nodes += [helper.make_node("Identity", [self.values[tensors[name]]], [name]) for name in outputs]
        needed = set(outputs)
        for node in reversed(self.nodes):
            needed.update(node.input if node.output[0] in needed else ())
        graph = helper.make_graph(
            [node for node in self.nodes if node.output[0] in needed],
            "blazepose",
            [self._port("image", self.graph.Inputs(0))],
            [self._port(name, tensors[name]) for name in outputs],
            [weight for weight in self.weights if weight.name in needed],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    def _translate(self, operator: Any) -> Any:
        kind = tflite.opcode2name(self.source.OperatorCodes(operator.OpcodeIndex()).BuiltinCode())
        x, *rest = (
            self.values[i] if i in self.values else self._constant(i) for i in operator.InputsAsNumpy()
        )
        shape = self.graph.Tensors(operator.Outputs(0)).ShapeAsNumpy().astype(np.int64)

        def options(table: Any) -> Any:
            return _as_table(table, operator.BuiltinOptions())

        match kind:
            case "DEQUANTIZE" | "DENSIFY":
                return x
            case "CONV_2D":
                own = options(tflite.Conv2DOptions)
                y = self._planar("Conv", x, rest[0].transpose(0, 3, 1, 2), rest[1], **_sliding(own))
                return self._activate(y, own)
            case "DEPTHWISE_CONV_2D":
                own, kernel = options(tflite.DepthwiseConv2DOptions), rest[0].transpose(3, 0, 1, 2)
                y = self._planar("Conv", x, kernel, rest[1], group=len(kernel), **_sliding(own))
                return self._activate(y, own)
            case "MAX_POOL_2D":
                own = options(tflite.Pool2DOptions)
                return self._planar(
                    "MaxPool", x, kernel_shape=[own.FilterHeight(), own.FilterWidth()], **_sliding(own)
                )
            case "RESIZE_BILINEAR":
                mode = (
                    "half_pixel" if options(tflite.ResizeBilinearOptions).HalfPixelCenters() else "asymmetric"
                )
                sizes = shape[[0, 3, 1, 2]]
                return self._planar(
                    "Resize", x, "", "", sizes, mode="linear", coordinate_transformation_mode=mode
                )
            case "DEPTH_TO_SPACE":
                return self._planar(
                    "DepthToSpace", x, blocksize=options(tflite.DepthToSpaceOptions).BlockSize()
                )
            case "ADD":
                return self._activate(self._node("Add", x, *rest), options(tflite.AddOptions))
            case "PAD":
                return self._node("Pad", x, rest[0].T.ravel().astype(np.int64))
            case "RESHAPE":
                return self._node("Reshape", x, shape)
            case "CONCATENATION":
                return self._node("Concat", x, *rest, axis=options(tflite.ConcatenationOptions).Axis())
            case "LOGISTIC":
                return self._node("Sigmoid", x)
        raise NotImplementedError(kind)

    def _activate(self, x: str, options: Any) -> str:
        match options.FusedActivationFunction():
            case tflite.ActivationFunctionType.NONE:
                return x
            case tflite.ActivationFunctionType.RELU:
                return self._node("Relu", x)
            case tflite.ActivationFunctionType.RELU6:
                return self._node("Clip", x, np.array(0, np.float32), np.array(6, np.float32))
        raise NotImplementedError(options.FusedActivationFunction())

    def _planar(self, kind: str, x: Any, *inputs: Any, **attributes: Any) -> str:
        """An operator that wants its channels first."""
        y = self._node(kind, self._node("Transpose", x, perm=[0, 3, 1, 2]), *inputs, **attributes)
        return self._node("Transpose", y, perm=[0, 2, 3, 1])

    def _node(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._weight(value) for value in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def _weight(self, array: NDArray[Any]) -> str:
        name = f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(array, name))
        return self._node("Cast", name, to=onnx.TensorProto.FLOAT) if array.dtype == np.float16 else name

    def _constant(self, index: int) -> NDArray[Any]:
        tensor = self.graph.Tensors(index)
        values = self.source.Buffers(tensor.Buffer()).DataAsNumpy().view(_TYPES[tensor.Type()])
        shape = tensor.ShapeAsNumpy()
        if tensor.Sparsity() is None:
            return values.reshape(shape)
        last = tensor.Sparsity().DimMetadata(len(shape) - 1)  # only the last axis is compressed
        starts = _as_table(_INDEX_VECTORS[last.ArraySegmentsType()], last.ArraySegments()).ValuesAsNumpy()
        columns = _as_table(_INDEX_VECTORS[last.ArrayIndicesType()], last.ArrayIndices()).ValuesAsNumpy()
        dense = csr_array(
            (values.astype(np.float32), columns, starts), (len(starts) - 1, shape[-1])
        ).toarray()
        return dense.astype(values.dtype).reshape(shape)

    def _port(self, name: str, index: int) -> onnx.ValueInfoProto:
        shape = self.graph.Tensors(index).ShapeAsNumpy().tolist()
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def _as_table(kind: Any, union: Any) -> Any:
    table = kind()
    table.Init(union.Bytes, union.Pos)
    return table


def _sliding(options: Any) -> dict[str, Any]:
    padding = "SAME_UPPER" if options.Padding() == tflite.Padding.SAME else "VALID"
    return {"strides": [options.StrideH(), options.StrideW()], "auto_pad": padding}
