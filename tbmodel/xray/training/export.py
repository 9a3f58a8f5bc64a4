"""Export of the network as ONNX graphs without weights; run by `make xray-graphs`.

A stored model contains arrays and no graph. Inference binds those arrays to these graphs, so every stored model runs
without torch, and an untrusted model cannot supply operators.
"""

import onnx
import onnxscript.optimizer
import torch
from torch import nn

from tbmodel.xray.runtime import GRAPH_DIRECTORY
from tbmodel.xray.schema import COVARIATES
from tbmodel.xray.training.network import (
    FEATURE_CHANNEL_COUNT,
    EnsembleMember,
    MemberOutput,
    build_densenet,
    split_densenet,
)


def export_graph(module: nn.Module, inputs: dict[str, torch.Tensor], output_names: tuple[str, ...]) -> bytes:
    """Serialise `module` as an ONNX graph with external weights. The first input has dynamic height and width."""
    spatial_dimensions = {2: torch.export.Dim.AUTO, 3: torch.export.Dim.AUTO}
    program = torch.onnx.export(
        module.eval(),
        tuple(inputs.values()),
        input_names=list(inputs),
        output_names=list(output_names),
        dynamic_shapes=(spatial_dimensions, *[None] * (len(inputs) - 1)),
        opset_version=18,
        optimize=False,  # constant folding would merge this module's random weights
        verbose=False,
    )
    assert program is not None
    state_dict = module.state_dict()
    # Remove the zero bias that the exporter computes for each convolution: it disables ONNX Runtime's fast kernels.
    for node in program.model.graph:
        if node.op_type == "Conv" and len(node.inputs) == 3 and getattr(node.inputs[2], "name", "") not in state_dict:
            node.replace_input_with(2, None)
    onnxscript.optimizer.remove_unused_nodes(program.model)
    model = program.model_proto
    graph = model.graph
    for initializer in graph.initializer:
        if initializer.name in state_dict:
            initializer.ClearField("raw_data")
            initializer.data_location = onnx.TensorProto.EXTERNAL
            initializer.external_data.add(key="location", value="weights")
    graph.ClearField("value_info")
    for element in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        element.ClearField("metadata_props")  # these contain local file paths
    return model.SerializeToString()


def export_graphs() -> None:
    """Write trunk.onnx, tail.onnx and whole.onnx to `GRAPH_DIRECTORY`."""
    image = torch.zeros(1, 3, 320, 320)
    features = torch.zeros(1, FEATURE_CHANNEL_COUNT, 10, 10)
    covariates = torch.zeros(1, len(COVARIATES))
    trunk, tail = split_densenet(build_densenet(), has_shared_trunk=True)
    _empty_trunk, backbone = split_densenet(build_densenet(), has_shared_trunk=False)
    output_names = MemberOutput._fields
    graphs = {
        "trunk": export_graph(trunk, {"image": image}, ("features",)),
        "tail": export_graph(EnsembleMember(tail), {"features": features, "covariates": covariates}, output_names),
        "whole": export_graph(EnsembleMember(backbone), {"features": image, "covariates": covariates}, output_names),
    }
    for name, graph in graphs.items():
        (GRAPH_DIRECTORY / f"{name}.onnx").write_bytes(graph)


if __name__ == "__main__":
    export_graphs()
