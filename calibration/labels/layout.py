"""Which files in a folder are photos, and which photo each other file belongs to.

Tools differ in where they put things, but all keep a photo and its labels on parallel paths. So a file's *key* is its
path without the ending, and without the folders that only say what kind of file it is. `train/images/a.jpg`,
`images/train/a.jpg`, `labels/train/a.txt` and `train/masks/a.png` all have the key `train/a`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from calibration.labels.names import stem_of
from edge.errors import OrchardError
from edge.media.files import files_in
from edge.media.photos import PHOTO_ENDINGS

_OTHER_ENDINGS = frozenset({".json", ".xml", ".txt", ".csv", ".yaml", ".yml", ".h5", ".npy"})
_ONLY_PHOTO_FOLDERS = ("images", "jpegimages")
"""Where a folder has one of these, the pictures beside it are no photos."""
_KIND_FOLDER = re.compile(
    r"(?:(?P<subset>.*?)(?:[ _-]|(?=annot$)))?"  # as in train_masks and trainannot
    r"(?:(?P<photos>images?|jpegimages|imgs?|photos)|(?P<masks>masks?|segmentationclass)"
    r"|(?P<instances>instances|segmentationobject)|(?P<labels>labels|annotations|annot))"
)
_MASK_NAME = re.compile(
    r"(?:(?P<folders>.*/))?(?:mask[ _-])?(?P<photo>[^/]+?)(?:\.(?:jpe?g|png|tiff?))?"
    r"(?:[ _.-](?:masks?|labels?|gt|seg|(?:simple )?segmentation|object predictions))?"
)
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:-|__)")


def key_of(name: str | Path) -> str:
    *folders, stem = stem_of(name).split("/")
    kept = []
    for folder in folders:
        kind = _KIND_FOLDER.fullmatch(folder)
        kept.append(kind["subset"] if kind else folder)
    return "/".join(part for part in [*kept, stem] if part and part != "..")


def _kind_of(relative_path: Path) -> str | None:
    """What the innermost folder that says so calls its files: photos, masks, instances or labels."""
    for folder in reversed(relative_path.parent.parts):
        kind = _KIND_FOLDER.fullmatch(folder.casefold())
        if kind:
            return kind.lastgroup
    return None


def _without_mask_words(key: str) -> str:
    """From NAME_mask, mask_NAME, NAME.jpg or ilastik's NAME_Simple Segmentation, to NAME."""
    parts = _MASK_NAME.fullmatch(key)
    return (parts["folders"] or "") + parts["photo"] if parts else key


def _plain(key: str) -> str:
    """Label Studio turns the spaces in a photo's name into underscores, and drops other signs."""
    return re.sub(r"[^\w./-]", "", unquote(key).casefold().replace(" ", "_"))


def _before_upload(key: str) -> str:
    """Label Studio also puts eight hexadecimal digits before the name. A photo's own name may begin with a date."""
    folders, slash, stem = _plain(key).rpartition("/")
    return folders + slash + _UPLOAD_PREFIX.sub("", stem)


def _inside_wrappers(folder: Path) -> Path:
    """An archive often holds one folder, which holds everything."""
    for _ in range(3):
        children = [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]
        if len(children) != 1 or not children[0].is_dir() or children[0].name.casefold() in _ONLY_PHOTO_FOLDERS:
            break
        folder = children[0]
    return folder


class Layout:
    """`photos`, `masks` and `instances` are pictures by the key of their photo. `files` are all but the pictures."""

    def __init__(self, folder: Path) -> None:
        self.root = _inside_wrappers(folder)
        found = files_in(self.root, PHOTO_ENDINGS | _OTHER_ENDINGS)
        self.files = [path for path in found if path.suffix.lower() in _OTHER_ENDINGS]
        self.pictures = [path for path in found if path.suffix.lower() in PHOTO_ENDINGS]
        self.photos: dict[str, Path] = {}
        self.masks: dict[str, Path] = {}
        self.instances: dict[str, Path] = {}
        self._sort_pictures(self.pictures)

    def key(self, path: Path) -> str:
        return key_of(path.relative_to(self.root))

    def folder_key(self, path: Path) -> str:
        """What the keys of the photos beside and below this file begin with."""
        folders, slash, _ = self.key(path).rpartition("/")
        return folders + slash

    def name(self, key: str) -> str:
        """What a photo is called in reports."""
        parts = self.photos[key].relative_to(self.root).parts
        return "/".join(parts[1:] if parts[0].casefold() in _ONLY_PHOTO_FOLDERS else parts)

    def files_ending(self, *endings: str) -> list[Path]:
        """Those that lie beside or above photos, or in a folder for labels. A training run's files are left alone."""
        with_ending = [path for path in self.files if path.suffix.lower() in endings]
        return [
            path
            for path in with_ending
            if self.folder_key(path) in self._photo_folder_keys or _kind_of(path.relative_to(self.root)) == "labels"
        ]

    def named_like_photos(self, ending: str) -> dict[str, Path]:
        """By the key of the photo. A file in a folder for labels comes before one beside the photo."""
        paths = sorted(self.files_ending(ending), key=lambda path: _kind_of(path.relative_to(self.root)) == "labels")
        exact, renamed = {}, {}
        for path in paths:
            key = self.key(path)
            if key in self.photos:
                exact[key] = path
                continue
            original = _before_upload(key)
            keys = [other for other in self._namesakes(original) if _plain(other) == original]
            if len(keys) == 1:
                renamed[keys[0]] = path
        return renamed | exact

    def photo_called(self, name: str, in_file: Path, subset: str = "") -> str | None:
        """The key of the photo that a file means. Tools write more of a photo's path than we have, or less."""
        if Path(name).suffix.lower() not in PHOTO_ENDINGS:
            name += ".jpg"  # or else what follows a dot in the name would be lost
        wanted = key_of(name)
        beside = self.folder_key(in_file)
        for key in (beside + key_of(f"{subset}/{name}"), beside + wanted):
            if key in self.photos:
                return key
        within = beside if beside in self._photo_folder_keys else ""  # a split's file labels only that split
        for plain in (_plain(wanted), _before_upload(wanted)):
            namesakes = [key for key in self._namesakes(plain) if key.startswith(within)]
            keys = [key for key in namesakes if _share_an_end(_plain(key), plain)]
            if len(keys) > 1:
                raise OrchardError(f"it is unclear which photo {name} means; give each photo its own name")
            if keys:
                return keys[0]
        return None

    def _namesakes(self, plain_key: str) -> list[str]:
        """The photos with its file name, in any folder."""
        return self._by_file_name.get(plain_key.rpartition("/")[2], [])

    @cached_property
    def _photo_folder_keys(self) -> set[str]:
        folder_keys = {""}
        for key in self.photos:
            folder_keys.update(key[: slash.end()] for slash in re.finditer("/", key))
        return folder_keys

    @cached_property
    def _by_file_name(self) -> dict[str, list[str]]:
        keys = defaultdict(list)
        for key in self.photos:
            keys[_plain(key).rpartition("/")[2]].append(key)
        return keys

    def _sort_pictures(self, pictures: list[Path]) -> None:
        kinds = {path: _kind_of(path.relative_to(self.root)) for path in pictures}
        keys = {path: self.key(path) for path in pictures}
        may_be_photos = set(self._without_bystanders(pictures))
        photo_keys = {keys[path] for path in may_be_photos if kinds[path] in (None, "photos")}
        for path, key in keys.items():
            kind = kinds[path]
            is_among_labels = kind not in (None, "photos")
            photo_key = key if is_among_labels and key in photo_keys else _without_mask_words(key)
            has_photo = photo_key in photo_keys and (is_among_labels or photo_key != key)
            if has_photo:
                _add(self.instances if kind == "instances" else self.masks, photo_key, path)
            elif kind == "masks" and photo_keys:
                raise OrchardError(f"{path} has no photo of the same name; rename or remove it")
            elif path in may_be_photos and kind in (None, "photos", "labels"):
                _add(self.photos, key, path)

    def _without_bystanders(self, pictures: list[Path]) -> Iterator[Path]:
        """Leaves out pictures that lie beside a folder called images, such as overlays and previews."""
        photo_folders = {
            folder
            for parent in {path.parent for path in pictures}
            for folder in self._folders_down_to(parent)
            if folder.name.casefold() in _ONLY_PHOTO_FOLDERS
        }
        owners = {folder.parent for folder in photo_folders}
        for path in pictures:
            folders = self._folders_down_to(path.parent)
            if photo_folders.intersection(folders) or not owners.intersection([self.root, *folders]):
                yield path

    def _folders_down_to(self, folder: Path) -> list[Path]:
        """From below the root."""
        depth = len(folder.parts) - len(self.root.parts)
        return [folder, *folder.parents][:depth]


def _add(pictures: dict[str, Path], key: str, path: Path) -> None:
    if key in pictures:
        raise OrchardError(f"{pictures[key]} and {path.name} share a name, so their labels are ambiguous; rename one")
    pictures[key] = path


def _share_an_end(one: str, other: str) -> bool:
    """Whether one path ends in the other, in whole names."""
    return one == other or one.endswith(f"/{other}") or other.endswith(f"/{one}")
