"""Taking in photos, and removing them."""

import unicodedata

import cv2
import numpy as np
import pytest

from tests.support.page import upload


def listed(client, key):
    return [one[key] for one in client.get("/api/photos").json["photos"]]


@pytest.mark.parametrize("name", ["../../x.png", "/etc/x", "..", ".hidden.png", "a" * 400, "𐐷" * 99, "=1+1\t.png"])
def test_any_name_stays_in_the_folder_and_overwrites_nothing(client, rendered, tmp_path, name):
    stems = [upload(client, frame, name)["photo"] for frame, _ in rendered[:2]]
    assert [path.parent for path in tmp_path.rglob("*.jpg")] == [tmp_path / "labelled" / "images"] * 2
    assert listed(client, "photo") == stems


@pytest.mark.parametrize("name", ["सेब का बाग़ 1", "Été à Nîmes", "แอปเปิ้ล", "사과"])
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_name_keeps_its_accents_and_vowel_signs(client, rendered, name, form):
    upload(client, rendered[0][0], unicodedata.normalize(form, f"{name}.PNG"))
    assert listed(client, "name") == [unicodedata.normalize("NFC", f"001 {name}")]


@pytest.mark.parametrize(("scale", "ending"), [(1, ".png"), (1, ".jpg"), (0.5, ".jpg"), (4, ".jpg")])
def test_a_photo_that_comes_again_is_recognised(client, photo, rendered, scale, ending):
    copy = cv2.resize(rendered[0][0], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    assert upload(client, copy, "copy", ending) == {"photo": photo, "note": "copy is here already, as 001 a"}
    assert listed(client, "photo") == [photo]


def test_a_photo_from_a_little_further_on_is_a_new_one(client, photo, rendered):
    assert upload(client, np.roll(rendered[0][0], 8, axis=1))["photo"] != photo


def test_a_dark_photo_is_named(client, rendered):
    assert "night.png is too dark" in upload(client, rendered[0][0] // 12, "night.png")["error"]


def test_a_removed_photo_is_kept_with_its_mask(painted, client, tmp_path):
    client.post("/api/remove", json={"photo": painted})
    assert len(list((tmp_path / "labelled" / ".removed").iterdir())) == 2


def test_a_removed_photos_number_is_not_used_again(painted, client, rendered):
    client.post("/api/remove", json={"photo": painted})
    assert upload(client, rendered[0][0])["photo"] == "002 a"
