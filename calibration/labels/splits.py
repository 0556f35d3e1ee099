"""Which photos are for learning, and which for scoring."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from calibration.labels.class_lists import read_yaml
from calibration.labels.layout import Layout, key_of
from calibration.labels.text import read_lines
from edge.errors import naming

Split = Literal["train", "val", "test", "all"]
_NAMED_SPLITS: tuple[Split, ...] = ("train", "val", "test")
_STAND_INS: dict[Split, tuple[Split, ...]] = {"train": ("train",), "val": ("val", "test"), "test": ("test", "val")}
_SPLIT_NAME = re.compile(
    r"(?:obj_|autosplit_)?(?:(?P<train>train(?:ing)?)|(?P<val>val(?:id(?:ation)?)?)|(?P<test>test(?:ing)?))"
    r"(?:20\d\d|_data|[ _-]?set)?"
)


def split_called(name: str) -> Split | None:
    """From any tool's word for it, such as Validation, val2017 or obj_valid_data."""
    match = _SPLIT_NAME.fullmatch(name.casefold())
    return next((split for split in _NAMED_SPLITS if match and match[split]), None)


def splits_of(layout: Layout, subsets: Mapping[str, str]) -> dict[str, Split]:
    """By the photo's key. Its folders decide, or else a list of photos, or else the subset that its labels name."""
    listed: dict[str, Split] = {}
    for split, key in _listed_photos(layout):
        listed.setdefault(key, split)
    splits = {}
    for key in layout.photos:
        by_folder = [split_called(folder) for folder in key.split("/")[:-1]]
        claims = [*by_folder, listed.get(key), split_called(subsets.get(key, ""))]
        first_claim = next(filter(None, claims), None)
        if first_claim:
            splits[key] = first_claim
    return splits


def chosen_split(wanted: Split, present: set[Split]) -> Split:
    """The one wanted, or the next best that the photos have."""
    return next((split for split in _STAND_INS.get(wanted, ()) if split in present), "all")


def _listed_photos(layout: Layout) -> Iterator[tuple[Split, str]]:
    """Train comes first, so that a photo on two lists is never scored as unseen."""
    for split in _NAMED_SPLITS:
        for path in layout.files:
            if path.suffix.lower() == ".txt" and split_called(path.stem) == split:
                yield from ((split, key) for key in _photos_on_list(layout, path))
        for path in layout.files_ending(".yaml", ".yml"):
            yield from ((split, key) for key in _photos_in_yaml(layout, path, split))


def _photos_on_list(layout: Layout, path: Path) -> Iterator[str]:
    with naming(path):
        for line in read_lines(path):
            key = layout.photo_called(line.strip('"'), path)
            if key:
                yield key


def _photos_in_yaml(layout: Layout, path: Path, split: Split) -> Iterator[str]:
    """Ultralytics names a folder or a list of photos for each split, or several."""
    with naming(path):
        entries = read_yaml(path).get(split)
    for entry in entries if isinstance(entries, list) else [entries]:
        if not isinstance(entry, str):
            continue
        if path.parent / entry in layout.files:
            yield from _photos_on_list(layout, path.parent / entry)
            continue
        folder_key = key_of(f"{entry}/a.jpg").removesuffix("a")
        if folder_key:
            yield from (key for key in layout.photos if key.startswith(layout.folder_key(path) + folder_key))
