"""ONNX Runtime sessions for stored weights. `training/export.py` generates the graphs from `training/network.py`."""

import os
from pathlib import Path

import numpy as np
import onnxruntime

from tbmodel.xray.artifacts import Weights

GRAPH_DIRECTORY = Path(__file__).with_name("graphs")

# The package sets ORT_DISABLE_TELEMETRY. This call covers a program that imported onnxruntime before tbmodel.
onnxruntime.disable_telemetry_events()


class OnnxModule:
    """A CPU inference session for one graph in `GRAPH_DIRECTORY`, with `weights` as its external initializers."""

    def __init__(self, graph_name: str, weights: Weights) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3  # errors only
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS") or 0)
        # Each session has its own thread pool, which must not spin-wait while the next session runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._initializers = {
            name: onnxruntime.OrtValue.ortvalue_from_numpy(array) for name, array in weights.to_state_dict().items()
        }
        options.add_external_initializers(list(self._initializers), list(self._initializers.values()))
        graph = (GRAPH_DIRECTORY / f"{graph_name}.onnx").read_bytes()
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        """Run the graph on the named `inputs` and return every output by name."""
        output_names = [output.name for output in self._session.get_outputs()]
        return dict(zip(output_names, self._session.run(output_names, inputs), strict=True))
