"""Each kind of model gives `evaluate_model` the answers that its own library gives."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import timm
import torch
import transformers
from own_models import BRIGHTER, write_set
from PIL import Image

from n2d3_core import classify, evaluate_model, segment
from n2d3_core.errors import ModelError, SettingsError
from n2d3_core.evaluation.models.outputs import read_class, read_detections, read_segments
from n2d3_core.experiments.opening_models import open_model

STORED = Path(__file__).parent / "format_1"
TRANSFORMER = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}


def opened(model, kind, takes=None, size=None):
    return open_model(model, kind, None, takes, size, torch.device("cpu"))


def write_onnx(path, graph, **tags):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 17]> model {graph}')
    onnx.helper.set_model_props(model, tags)
    onnx.save(model, path)
    return path


@pytest.fixture(scope="module")
def yolos(tmp_path_factory):
    """A tiny detector with random weights, saved as the Hub holds one."""
    torch.manual_seed(0)
    names = {0: "red", 1: "green"}
    config = transformers.YolosConfig(
        **TRANSFORMER, image_size=[64, 64], num_detection_tokens=5, id2label=names
    )
    config.initializer_range = 0.3
    folder = tmp_path_factory.mktemp("yolos")
    transformers.YolosForObjectDetection(config).save_pretrained(folder)
    size = {"shortest_edge": 64, "longest_edge": 128}
    transformers.YolosImageProcessor(size=size).save_pretrained(folder)
    return folder


def test_a_hugging_face_detector_finds_what_its_pipeline_finds(yolos, night):
    pipeline = transformers.pipeline("object-detection", str(yolos), device="cpu")
    expected = pipeline(night, threshold=0)
    network = transformers.AutoModelForObjectDetection.from_pretrained(yolos)
    for given in (yolos, network, pipeline):
        found = read_detections((model := opened(given, "detector"))(np.array(night)))
        assert found.boxes.int().tolist() == [list(x["box"].values()) for x in expected]
        assert found.scores.tolist() == pytest.approx([x["score"] for x in expected])
        assert [model.names[label] for label in found.labels] == [x["label"] for x in expected]
    assert len(expected) == 5


def test_a_hugging_face_segmenter_and_its_onnx_export_get_its_preprocessing(tmp_path, night):
    sizes = {"hidden_sizes": [8] * 4, "depths": [1] * 4, "num_attention_heads": [1] * 4}
    config = transformers.SegformerConfig(**sizes, num_labels=3, decoder_hidden_size=8)
    network = transformers.SegformerForSemanticSegmentation(config).eval()
    processor = transformers.SegformerImageProcessor(size={"height": 64, "width": 64})
    network.save_pretrained(tmp_path), processor.save_pretrained(tmp_path)
    pixels = processor(night, return_tensors="pt").pixel_values
    model = opened(tmp_path, "segmenter")
    torch.testing.assert_close(model(np.array(night)), network(pixels).logits)
    assert model.names is None  # LABEL_0 is no name.

    graph = "(float[1,3,H,W] pixel_values) => (float[1,3,H,W] logits)"
    file = write_onnx(tmp_path / "model.onnx", graph + "{logits = Identity(pixel_values)}")
    torch.testing.assert_close(opened(file, "segmenter")(np.array(night)), pixels)


def test_a_timm_model_gets_its_own_transform_and_imagenets_names(night):
    network = timm.create_model("test_resnet").eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    model = opened(network, "classifier")
    torch.testing.assert_close(model(np.array(night)), network(transform(night)[None]))
    assert model.names[1] == "goldfish, Carassius auratus, n01443537"


def test_our_own_model_files_answer_as_their_commands_do(night):
    picture, file = np.array(night), STORED / "classifier.safetensors"
    model = opened(file, "classifier")
    assert model.names[read_class(model(picture), print)] == classify(picture, file).name
    mask = read_segments(opened(STORED / "segmenter", "segmenter")(picture), print, (97, 161))
    np.testing.assert_array_equal(mask, segment(picture, STORED / "segmenter"))


@pytest.mark.parametrize(
    ("takes", "white"),
    [
        ("unit", [1] * 3),
        ("bytes", [255] * 3),
        ("signed", [1] * 3),
        ("imagenet", [2.25, 2.43, 2.64]),
    ],
)
def test_an_onnx_file_gets_its_size_and_the_stated_scale(tmp_path, takes, white):
    graph = "(float[1,3,6,8] x) => (float[1,3,6,8] y) {y = Identity(x)}"
    model = opened(file := write_onnx(tmp_path / "a.onnx", graph), "segmenter", takes)
    seen = model(np.full((20, 20, 3), 255, np.uint8))["y"]
    assert seen[0, :, 5, 7].tolist() == pytest.approx(white, abs=0.01)
    with pytest.raises(SettingsError, match="does not say how its input is scaled"):
        opened(file, "segmenter")


def test_an_onnx_file_may_take_bytes_with_the_channels_last(tmp_path):
    graph = """(uint8[N,H,W,3] x) => (float[N,H,W,3] y) <float[3] ground = {128, 0, 0},
        int64[3] order = {2, 0, 1}>
        {f = Cast<to=1>(x) g = Gather<axis=3>(f, order) y = Add(g, ground)}"""
    file = write_onnx(tmp_path / "a.onnx", graph)
    scores = evaluate_model(file, write_set(tmp_path / "set", "masks"), front_ends=BRIGHTER)
    assert scores.by_class["green"] == {"untouched": 50, "brighter": 100}


def test_a_yolo_export_is_letterboxed_and_its_raw_boxes_are_suppressed(tmp_path):
    # Columns of centre, sides and two scores: a box, its weaker double, and another class's.
    raw = np.array([[16, 16, 8, 4, 0.9, 0], [16, 16, 8, 4.2, 0.8, 0], [16, 16, 8, 4, 0, 0.5]]).T
    numbers = ", ".join(map(str, raw.flatten()))
    graph = f"(float[1,3,32,32] images) => (float[1,6,3] y) <float[1,6,3] c = {{{numbers}}}>"
    tags = {"task": "detect", "names": "{0: 'red', 1: \"driver's cab\"}"}
    file = write_onnx(tmp_path / "yolo.onnx", graph + "{y = Identity(c)}", **tags)
    model = opened(file, "detector")
    found = read_detections(model(np.array(Image.new("RGB", (128, 64)))))
    assert found.boxes.tolist() == [[48, 24, 80, 40]] * 2
    assert (found.labels, model.names) == ([0, 1], {0: "red", 1: "driver's cab"})
    with pytest.raises(ModelError, match="is a detector, and these labels are for a classifier"):
        opened(file, "classifier")


@pytest.mark.parametrize("classes", [1, 2])
def test_yolov5s_scores_are_multiplied_by_its_chance_of_an_object(tmp_path, classes):
    raw = np.array([[16, 16, 8, 4, 0.5, 0.8, 0.1], [16, 16, 8, 4.2, 0.3, 1, 0]])[:, : 5 + classes]
    shape, numbers = f"float[1,2,{5 + classes}]", ", ".join(map(str, raw.flatten()))
    graph = f"(float[1,3,32,32] images) => ({shape} y) <{shape} c = {{{numbers}}}>"
    tags = {"stride": "32", "names": str(["car", "bus"][:classes])}
    model = opened(
        write_onnx(tmp_path / "v5.onnx", graph + "{y = Identity(c)}", **tags), "detector"
    )
    found = read_detections(model(np.array(Image.new("RGB", (128, 64)))))
    assert (found.boxes.tolist(), found.labels) == ([[48, 24, 80, 40]], [0])
    assert found.scores.tolist() == pytest.approx([0.4])


def test_models_that_cannot_be_used_are_refused_with_the_cause(tmp_path, yolos):
    (tmp_path / "best.pt").touch()
    (tmp_path / "cut.onnx").write_bytes(b"not a model")
    graph = "(float[1,1,8,8] x) => (float[1,1,8,8] y) {y = Identity(x)}"
    refused = {
        tmp_path / "best.pt": "can run code",
        tmp_path / "cut.onnx": "not an ONNX model",
        write_onnx(tmp_path / "grey.onnx", graph): "not one RGB picture",
        "absent.onnx": "no such model file",
        tmp_path: "lacks the preprocessor_config.json",
        yolos: "is a detector, and these labels are for a classifier",
        STORED / "segmenter": "holds a segmenter",
        "resnet18.a1_in1": "Did you mean 'resnet18.a1_in1k'",
        timm.create_model("test_resnet", num_classes=0): "backbone without a head",
    }
    for model, message in refused.items():
        with pytest.raises((ModelError, SettingsError), match=message):
            opened(model, "classifier")
    with pytest.raises(ModelError, match=r"which takes 'unit'.*failed with AttributeError"):
        opened(lambda picture: picture.convert("L"), "classifier")(np.zeros((4, 4, 3), np.uint8))
