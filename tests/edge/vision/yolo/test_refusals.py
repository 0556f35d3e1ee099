import pickle
import zipfile

import numpy as np
import onnx
import pytest

import edge
from tests.support.exports import fixed_answer, patch_finder


@pytest.mark.parametrize(
    ("metadata", "words"),
    [
        ({"task": "pose"}, "a pose model.*detection or segmentation.*yolo export"),
        ({"task": "classify"}, "a classification model"),
        ({"task": "obb"}, "rotated boxes"),
        ({"task": "juggle"}, "the task 'juggle'"),
        ({"head": "RTDETRDecoder"}, "RT-DETR"),
        ({"description": "Ultralytics rtdetr-l model trained on coco.yaml"}, "RT-DETR"),
        ({"channels": 1}, "grey pictures"),
        ({"task": None, "imgsz": None}, "old YOLOv5.*YOLOv5u"),
        ({"imgsz": "print(1)"}, "damaged.*imgsz"),
        ({"imgsz": [99999, 99999]}, "damaged.*imgsz"),
        ({"imgsz": [64, 64]}, "does not take and give"),
        ({"task": "segment"}, "does not take and give"),
    ],
)
def test_an_export_of_another_kind_is_named(tmp_path, metadata, words):
    with pytest.raises(edge.OrchardError, match=words):
        edge.load(patch_finder(tmp_path / "best.onnx", ["apple"], **metadata))


def test_an_output_that_does_not_fit_the_names_is_refused(tmp_path):
    with pytest.raises(edge.OrchardError, match="does not take and give"):
        edge.load(fixed_answer(tmp_path / "best.onnx", ["apple"], np.zeros((7, 21))))


@pytest.mark.parametrize("name", ["best.pt", "BEST.PT", "renamed.onnx"])
def test_a_checkpoint_is_named_whatever_its_ending(tmp_path, name):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr("best/data.pkl", pickle.dumps({"model": None}))
    with pytest.raises(edge.OrchardError, match=r"PyTorch checkpoint.*yolo export model=best\.pt format=onnx"):
        edge.load(tmp_path / name)


def test_an_exported_folder_is_named(tmp_path):
    with pytest.raises(edge.OrchardError, match="is a folder, not an ONNX file"):
        edge.load(tmp_path)


def test_external_weights_are_refused_even_where_they_could_be_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = onnx.load(fixed_answer(tmp_path / "whole.onnx", ["apple"], np.zeros((5, 210))))
    onnx.save(graph, "best.onnx", save_as_external_data=True, location="best.onnx.data")
    with pytest.raises(edge.OrchardError, match="weights in an external file"):
        edge.load("best.onnx")


def test_an_export_that_is_too_new_says_so(tmp_path):
    graph = onnx.load(patch_finder(tmp_path / "best.onnx", ["apple"]))
    graph.opset_import[0].version = 99
    onnx.save(graph, tmp_path / "best.onnx")
    with pytest.raises(edge.OrchardError, match="too new for onnxruntime"):
        edge.load(tmp_path / "best.onnx")
