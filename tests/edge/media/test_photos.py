import json

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from edge import OrchardError
from edge.media.files import media_at
from edge.media.photos import MAX_BYTES, read_photo, read_reduced
from tests.support.needs import real_photos
from tests.support.pictures import STORED_AS, write_turned


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_upright(tmp_path, rendered, orientation, ending):
    frame = rendered[0][0]
    write_turned(path := tmp_path / f"a.{ending}", frame, orientation)
    assert cv2.absdiff(read_photo(path), frame).mean() < 4


@pytest.mark.parametrize("ending", ["png", "tif"])
def test_sixteen_bits_are_scaled(tmp_path, rendered, ending):
    cv2.imwrite(str(path := tmp_path / f"a.{ending}"), rendered[0][0].astype(np.uint16) * 257)
    assert (read_photo(path) == rendered[0][0]).all()


@pytest.mark.parametrize("ending", ["png", "tif"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_fewer_bits_in_a_sixteen_bit_file_give_the_same_photo(tmp_path, rendered, ending, bits):
    cv2.imwrite(str(path := tmp_path / f"a.{ending}"), rendered[0][0].astype(np.uint16) << (bits - 8))
    assert (read_photo(path) == rendered[0][0]).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_twelve_bits_come_upright(tmp_path, rendered, orientation):
    stored = STORED_AS[orientation](rendered[0][0][..., ::-1].astype(np.uint16) << 4)
    tifffile.imwrite(tmp_path / "a.tif", stored, byteorder=">", extratags=[(0x0112, "H", 1, orientation)])
    assert (read_photo(tmp_path / "a.tif") == rendered[0][0]).all()


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)], ids=["8 bits", "16 bits"])
def test_a_dark_photo_stays_dark(tmp_path, rendered, scale):
    dark = rendered[0][0] // 8
    cv2.imwrite(str(tmp_path / "a.png"), dark.astype(scale.dtype) * scale)
    assert (read_photo(tmp_path / "a.png") == dark).all()


@pytest.mark.parametrize("ending", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
def test_a_cut_photo_is_named_as_broken(tmp_path, rendered, ending, kept):
    whole = cv2.imencode(f".{ending}", rendered[0][0])[1].tobytes()
    (path := tmp_path / f"cut.{ending}").write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(OrchardError, match=f"cut.{ending}"):
        read_photo(path)


@pytest.mark.parametrize("least_pixels", [None, 5000])
@pytest.mark.parametrize("tail", [b"\xff\xd9", bytes(50_000)], ids=["closed again", "zero-filled"])
def test_a_cut_jpeg_is_never_half_grey(tmp_path, rendered, tail, least_pixels):
    write_turned(path := tmp_path / "cut.jpg", rendered[0][0], 6)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2] + tail)
    with pytest.raises(OrchardError, match=r"cut\.jpg is broken"):
        read_reduced(path, least_pixels)


def test_blank_and_letterboxed_photos_are_neither_grey_nor_broken(tmp_path, rendered):
    frame = rendered[0][0]
    for picture in (frame * 0, frame * 0 + 128, np.pad(frame, ((32, 36), (0, 0), (0, 0)), constant_values=128)):
        (tmp_path / "a.jpg").write_bytes(cv2.imencode(".jpg", picture)[1].tobytes() + b"a camera's trailer" + bytes(99))
        assert read_photo(tmp_path / "a.jpg").shape == picture.shape


def test_grey_and_huge_photos_are_refused(tmp_path, rendered):
    Image.fromarray(rendered[0][0]).convert("L").convert("RGB").save(tmp_path / "night.jpg")
    with (tmp_path / "heavy.webp").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    Image.new("L", (9, 9)).save(tmp_path / "grey.png")
    Image.new("1", (20_000, 20_000)).save(tmp_path / "huge.png")
    for name, words in (
        ("grey.png", "need colour"),
        ("night.jpg", "need colour"),
        ("huge.png", "megapixels"),
        ("heavy.webp", "500 MB"),
    ):
        with pytest.raises(OrchardError, match=words):
            read_photo(tmp_path / name)


def test_ordinary_files_read_as_their_authors_say():
    formats = real_photos("formats")
    for name in (
        "basn2c08",
        "basn2c16",
        "basn3p04",
        "basn3p08",
        "basn6a08",
        "basn6a16",
        "basi2c08",
        "basi3p08",
        "basi6a08",
        "tbbn3p08",
    ):
        rgba = np.reshape(json.loads((formats / "png" / "expected" / f"{name}.json").read_text()), (32, 32, 4))
        scale = 257 if name.endswith("16") else 1
        np.testing.assert_allclose(read_photo(formats / "png" / f"{name}.png"), rgba[..., 2::-1] / scale, atol=1)
    for name in ("basn0g01", "basn0g08", "basn0g16", "basn4a08", "basi0g08"):
        grey = np.reshape(json.loads((formats / "png" / "expected" / f"{name}.json").read_text()), (32, 32, 4))[..., :3]
        read, _ = read_reduced(formats / "png" / f"{name}.png", None, may_be_grey=True)
        np.testing.assert_allclose(read, grey / (257 if name.endswith("16") else 1), atol=1)
    for name in ("jpg-cmyk-1", "jpg-cmyk-2", "jpg-progressive"):
        expected = cv2.imread(str(formats / "jpeg" / "expected" / f"{name}.png"))
        assert cv2.absdiff(read_photo(formats / "jpeg" / f"{name}.jpg"), expected).max() <= 1
    upright = read_photo(formats / "orientation" / "Portrait_1.jpg")
    for number in range(2, 9):
        assert cv2.absdiff(read_photo(formats / "orientation" / f"Portrait_{number}.jpg"), upright).mean() <= 2.5
    assert read_photo(formats / "heic" / "IMG_5195.HEIC").shape == (3313, 2566, 3)


def test_folders_are_read_in_counting_order_without_litter(tmp_path):
    wanted = ["f2.JPG", "f10.jpg", "sub/é 1.PNG"]
    for name in [*wanted, "._f2.JPG", "Thumbs.db", ".trash/x.jpg", "__MACOSX/f2.JPG", "notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sub" / "ring").symlink_to(tmp_path)
    assert media_at(tmp_path) == [tmp_path / name for name in wanted]
