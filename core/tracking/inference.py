"""Running LAMP-Net's weights on onnxruntime."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import onnxruntime

from ..errors import InputError
from .network.contract import DRAFT_NAMES, HAS_DRAFT, VERSION, NetworkInput, NetworkOutput

BUILT_IN_WEIGHTS = Path(__file__).with_name("lamp_net.onnx")
MAX_WEIGHTS_BYTES = 1 << 30
_REMEDY = "Choose an .onnx file written by `lamp-mocap train`"


@dataclass(frozen=True)
class Network:
    session: onnxruntime.InferenceSession

    def __call__(self, given: NetworkInput, draft: NetworkOutput | None = None) -> NetworkOutput:
        """A network that takes no draft ignores it."""
        arrays = given._asdict() | dict(zip(DRAFT_NAMES, draft or (), strict=False))
        feed = {HAS_DRAFT: np.array(draft is not None)}
        feed |= {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}
        inputs = self.session.get_inputs()
        feed = {x.name: feed[x.name] if x.name in feed else np.zeros(x.shape, np.float32) for x in inputs}
        return NetworkOutput(*self.session.run(NetworkOutput._fields, feed))


def load_network(path: Path | None = None) -> Network:
    """The built-in network, or the one at `path`."""
    path = path or BUILT_IN_WEIGHTS
    if not path.is_file() or path.stat().st_size > MAX_WEIGHTS_BYTES:
        raise InputError(path, f"is missing, or is over {MAX_WEIGHTS_BYTES >> 30} GiB", _REMEDY)
    return _load(path.resolve(), path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _load(path: Path, modified_ns: int) -> Network:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1  # windows run side by side instead: the graph's operations are small
    # The export has simplified the graph; doing so again takes longer than a short capture's windows.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise InputError(path, "is cut short or is not an ONNX model", _REMEDY) from error
    version = session.get_modelmeta().custom_metadata_map.get("lamp_mocap_version")
    if version is None:
        raise InputError(path, "is not LAMP-Net", _REMEDY)
    if version not in map(str, range(1, VERSION + 1)):
        cause = f"holds weights of version {version}, and this release reads up to {VERSION}"
        raise InputError(path, cause, "Update LAMP Mocap")
    return Network(session)
