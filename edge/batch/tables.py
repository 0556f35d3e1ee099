"""The rows of fruit.csv, trees.csv and coverage.csv."""

from dataclasses import dataclass

from edge.csv_tables import csv_text, path_cell, text_cell
from edge.rig.lens import focal_px
from edge.rig.view import View
from edge.vision.classes import OTHER
from edge.vision.model import Model
from edge.vision.segmentation import Fruit, Segmentation
from edge.vision.tree.sizes import tree_sizes

Row = tuple[object, ...]
FRUIT_COLUMNS = (
    "image",
    "x0",
    "y0",
    "x1",
    "y1",
    "centre_x",
    "centre_y",
    "area",
    "confidence",
    "frame",
    "mask",
    "class",
)
COVERAGE_COLUMNS = ("image", "class", "role", "share", "frame", "mask")
TREE_COLUMNS = (
    *("image", "x0", "y0", "x1", "y1", "height_px", "crown_width_px", "crown_area_px", "trunk_width_px"),
    *("height_m", "crown_width_m", "crown_area_m2", "trunk_width_m", "cut_off", "frame", "mask"),
)


@dataclass(frozen=True)
class Lens:
    distance_m: float
    field_of_view_deg: float
    """Across the upright photo's width."""

    def pixel_m(self, width_px: int) -> float:
        focal = focal_px(width_px, self.field_of_view_deg)
        return View(width_px, width_px, focal, ahead=1, camera_height_m=0, distance_m=self.distance_m).pixel_m


def columns_for(model: Model) -> dict[str, tuple[str, ...]]:
    tables: dict[str, tuple[str, ...]] = {"fruit": FRUIT_COLUMNS}
    if model.finds_whole_trees:
        tables["trees"] = TREE_COLUMNS
    if model.class_table.own:
        tables["coverage"] = COVERAGE_COLUMNS
    return tables


def table_rows(
    model: Model, result: Segmentation, lens: Lens | None, image: str, frame: int | None, mask: str
) -> dict[str, tuple[int, str]]:
    """For each table, the number of this picture's rows and their text."""
    image, mask = path_cell(image), path_cell(mask)
    names = [text_cell(name) for name in result.class_table.names]
    tables: dict[str, list[Row]] = {}
    tables["fruit"] = [(image, *_fruit_cells(one), frame, mask, names[one.class_id]) for one in result.fruit]
    if model.finds_whole_trees:
        tables["trees"] = [(image, *cells, frame, mask) for cells in _tree_cells(result, lens)]
    if model.class_table.own:
        found = [one for one in result.class_table if one.id != OTHER and result.coverage[one.id]]
        tables["coverage"] = [
            (image, names[one.id], one.role.value, f"{result.coverage[one.id]:.6f}", frame, mask) for one in found
        ]
    return {name: (len(rows), csv_text(rows)) for name, rows in tables.items()}


def _fruit_cells(fruit: Fruit) -> Row:
    return (*fruit.box, *fruit.centre, fruit.area, round(fruit.confidence, 3))


def _tree_cells(result: Segmentation, lens: Lens | None) -> list[Row]:
    rows: list[Row] = []
    for tree in tree_sizes(result):
        # Each with the power of its unit: a length or an area.
        sizes = ((tree.height_px, 1), (tree.crown_width_px, 1), (tree.crown_area_px, 2), (tree.trunk_width_px, 1))
        in_pixels = [None if size is None else round(size, 1) for size, _ in sizes]
        in_metres = [_in_metres(size, power, lens, result.size[0]) for size, power in sizes]
        rows.append((*tree.box, *in_pixels, *in_metres, " ".join(tree.cut_off)))
    return rows


def _in_metres(size_px: float | None, power: int, lens: Lens | None, width_px: int) -> float | None:
    if not size_px:
        return size_px
    if lens is None:
        return None
    return round(size_px * lens.pixel_m(width_px) ** power, 3)
