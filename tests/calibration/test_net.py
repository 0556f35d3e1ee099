"""Tiny runs of the whole rebuild. The two large models are the real classes, shrunk, with random weights."""

import csv
import shutil
from importlib.util import find_spec

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

import edge
from edge.media.photos import write_picture
from edge.vision.catalog import BUNDLED_FOLDER
from edge.vision.model_file import start_session
from edge.vision.network import network_input
from tests.support.needs import need
from tests.support.pictures import iou, write_labelled

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def torch():
    need(find_spec("torch") and find_spec("transformers"), "the train extra")
    import torch

    with pytest.MonkeyPatch.context() as patch:  # fewer of what takes long to draw
        patch.setattr("calibration.net.crops._DRAWN_TREES", 2)
        patch.setattr("calibration.net.photo_sets._RENDERED_FRAMES", 2)
        patch.setattr("calibration.net.__main__._SAMPLE_BATCHES", 2)
        yield torch


@pytest.fixture(scope="module")
def large_models(torch, tmp_path_factory):
    from transformers import Dinov2Config, Dinov2Model, Sam2Config, Sam2Model

    folder = tmp_path_factory.mktemp("large")
    torch.manual_seed(0)
    Dinov2Model(Dinov2Config(hidden_size=32, num_hidden_layers=1, num_attention_heads=2)).save_pretrained(
        folder / "dino"
    )
    sam = Sam2Config()
    sam.vision_config.backbone_config.blocks_per_stage = [1, 1, 1, 1]
    sam.vision_config.backbone_config.global_attention_blocks = []
    Sam2Model(sam).save_pretrained(folder / "sam")
    return ["--teacher", folder / "dino", "--outliner", folder / "sam"]


@pytest.fixture(scope="module")
def data(rendered, apple, tmp_path_factory):
    """Every set, in its own layout, made of rendered frames."""
    folder = tmp_path_factory.mktemp("data")
    for name in ("mangoes", "vine-rows"):
        write_labelled(folder / name / "train", rendered[:2])
    for name in ("apples-ripe", "apples-green", "pears", "cherries"):
        write_labelled(folder / name / "train", rendered[:2])
        shutil.rmtree(folder / name / "train" / "masks")
        rows = [("image", "x0", "y0", "x1", "y1")]
        for number, (frame, _) in enumerate(rendered[:2]):
            rows += [(f"{number}.png", *fruit.box) for fruit in apple.segment(frame).fruit[:2]]
        with (folder / name / "train" / "boxes.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    noise = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    (folder / "everyday" / "images").mkdir(parents=True)
    for name in ("kodak_01.png", "cid22_001.png"):
        write_picture(folder / "everyday" / "images" / name, noise)
    return folder


@pytest.fixture(scope="module")
def rebuild(large_models):
    from calibration.net.__main__ import rebuild as command

    def run(data, name, work, steps):
        arguments = [data, name, "--work", work, "--out", work / "out.onnx", "--steps", steps, "--hold-out", 0.5]
        return CliRunner().invoke(command, [str(one) for one in (*arguments, *large_models)], catch_exceptions=False)

    return run


@pytest.fixture(scope="module")
def work(rebuild, data, tmp_path_factory):
    """The folder that a rebuild of two steps left."""
    folder = tmp_path_factory.mktemp("work")
    assert rebuild(data, "orchard", folder, steps=2).exit_code == 0
    return folder


@pytest.fixture(scope="module")
def cropper(rendered):
    from calibration.net.atlas import Tile, assemble
    from calibration.net.crops import Cropper
    from calibration.net.fruit_labels import from_mask
    from calibration.net.photo_sets import PEARS
    from calibration.net.teacher import HINT_CHANNELS

    tiles = []
    for frame, mask in rendered[:4]:
        planes = 255 * np.dstack([mask == 1, mask == 2, mask == 3, np.ones_like(mask)])
        tiles.append(Tile(frame, planes, from_mask(mask == 1).instances, np.ones((5, 5, HINT_CHANNELS), np.float32)))
    return Cropper({PEARS: assemble(tiles)}, people=[np.full((50, 50, 4), 255, np.uint8)], side=192)


def test_a_rebuilt_orchard_keeps_the_fruit_of_its_warm_start_in_8_bits(work, rendered):
    model, frame = edge.load(work / "out.onnx"), rendered[0][0]
    assert model.classes == (1, 2, 3)
    assert iou(model.segment(frame).labels == 1, edge.load("apple-open").segment(frame).labels == 1) > 0.8


def test_no_two_products_of_a_byte_and_a_weight_overflow_16_bits(work):
    stored = onnx.load(work / "out.onnx").graph.initializer
    filters = [onnx.numpy_helper.to_array(weights) for weights in stored if len(weights.dims) == 4]
    assert {weights.dtype for weights in filters} == {np.dtype(np.int8)}
    assert 2 * 255 * max(np.abs(weights.astype(int)).max() for weights in filters) < 2**15


def test_share_alike_and_held_out_photos_are_never_labelled(work):
    assert [path.name for path in (work / "features" / "everyday").iterdir()] == ["kodak_01.png.npy"]
    assert [path.name for path in (work / "features" / "pears").iterdir()] == ["0.png.npy"]


def test_a_rebuilt_apple_network_finds_fruit_only(rebuild, data, work, tmp_path):
    for labels in ("features", "outlines"):
        (tmp_path / labels).symlink_to(work / labels)
    assert rebuild(data, "apple-open", tmp_path, steps=1).exit_code == 0
    assert edge.load(tmp_path / "out.onnx").classes == (1,)


def test_a_missing_set_is_named(rebuild, tmp_path):
    done = rebuild(tmp_path, "orchard", tmp_path, steps=1)
    assert done.exit_code == 1 and "apples-ripe is missing" in done.stderr


def test_a_warm_start_computes_what_its_file_does(torch, rendered):
    from calibration.net.student import Student
    from calibration.net.warm_start import warm_start

    path, frames = BUNDLED_FOLDER / "apple-open.onnx", network_input(rendered[0][0])
    student = Student()
    warm_start(student, path, torch.from_numpy(frames))
    [wanted] = start_session(path.read_bytes(), threads=1).run(["mask"], {"frame": frames})
    np.testing.assert_allclose(student(torch.from_numpy(frames)).mask.detach().numpy(), wanted, atol=0.01)


def test_a_run_that_was_stopped_ends_as_one_that_was_not(torch, cropper, tmp_path, monkeypatch):
    from calibration.net.student import Student
    from calibration.net.training import Trainer

    monkeypatch.setattr("calibration.net.training._LARGE_CROP_SHARE", 0.5)  # a step on each size of crop

    def trained(checkpoint, steps, seed):
        torch.manual_seed(seed)
        student = Student()
        Trainer(student, cropper, tmp_path / checkpoint).train_to(steps)
        return student.state_dict()

    trained("stopped.pt", steps=1, seed=0)
    torch.testing.assert_close(trained("stopped.pt", steps=2, seed=1), trained("whole.pt", steps=2, seed=0))


def test_a_fruits_most_central_cell_reaches_its_four_edges():
    from calibration.net.targets import box_targets

    instances = np.zeros((64, 64), np.uint16)
    instances[8:32, 16:56] = 1
    targets = box_targets(instances)
    assert np.argwhere(targets[0] == 1).tolist() == [[2, 4]]
    assert targets[2:, 2, 4].tolist() == [2.5, 1.5, 2.5, 1.5]
