"""Real model files, built for the tests."""

import onnx
from onnx import TensorProto, helper

LEVELS = ["safe", "moderate", "dangerous"]
METADATA = {"acme.contract": "2", "acme.labels": "safe,moderate,dangerous"}


def save_onnx(model, path, metadata):
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def onnx_lookup(
    path, table, *, classes=("dangerous", "moderate", "safe"), metadata=METADATA, text="text", label="label"
):
    """Gives each text in `table` its row of probabilities, and the top class as its label. Other texts are errors."""
    rows = [value for row in table.values() for value in row]
    nodes = [
        helper.make_node(
            "LabelEncoder",
            [text],
            ["row"],
            domain="ai.onnx.ml",
            keys_strings=list(table),
            values_int64s=list(range(len(table))),
            default_int64=999,
        ),
        helper.make_node("Gather", ["table", "row"], ["probabilities"]),
        helper.make_node("ArgMax", ["probabilities"], ["top"], axis=1, keepdims=0),
        helper.make_node("Gather", ["classes", "top"], [label]),
    ]
    graph = helper.make_graph(
        nodes,
        "lookup",
        [helper.make_tensor_value_info(text, TensorProto.STRING, [None])],
        [
            helper.make_tensor_value_info(label, TensorProto.STRING, [None]),
            helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, [None, len(classes)]),
        ],
        [
            helper.make_tensor("table", TensorProto.FLOAT, [len(table), len(classes)], rows),
            helper.make_tensor("classes", TensorProto.STRING, [len(classes)], [name.encode() for name in classes]),
        ],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 2)]
    return save_onnx(helper.make_model(graph, opset_imports=opsets, ir_version=8), path, metadata)


def coreml_classifier(path, *, classes=LEVELS, metadata=METADATA, label_type="stringType"):
    """The specification of a text classifier, as Create ML lays one out. It has no weights."""
    import coremltools

    spec = coremltools.proto.Model_pb2.Model(specificationVersion=3)
    spec.description.input.add(name="text").type.stringType.SetInParent()
    getattr(spec.description.output.add(name="label").type, label_type).SetInParent()
    spec.description.predictedFeatureName = "label"
    spec.description.metadata.versionString = "1.4.0"
    spec.description.metadata.userDefined.update(metadata)
    spec.textClassifier.stringClassLabels.vector.extend(classes)
    coremltools.utils.save_spec(spec, str(path))
    return path
