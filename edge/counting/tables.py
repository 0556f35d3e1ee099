"""The count as CSV tables and GeoJSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from edge.counting.summary import RowSummary, rounded
from edge.counting.videos import VideoCount
from edge.csv_tables import csv_table, path_cell, text_cell
from edge.maps import Feature, write_geojson

FRUIT_COLUMNS = (
    *("id", "video", "class", "along_m", "height_m", "diameter_mm", "diameter_doubt_mm", "range_m"),
    *("row", "tree", "time_s", "sightings", "latitude", "longitude"),
)
_TREE_COLUMNS = ("video", "row", "tree", "class", "fruit")


def write_tables(videos: Sequence[VideoCount], out: Path) -> None:
    """A file that this count has nothing for is removed, since it would be an earlier count's."""
    trees: Counter[tuple[str, int, int, str]] = Counter()
    with csv_table(out / "fruit.csv", FRUIT_COLUMNS) as table:
        for fruit in _fruit_fields(videos):
            table.writerow(_cells(fruit))
            if fruit["tree"]:
                trees[fruit["video"], fruit["row"], fruit["tree"], fruit["class"]] += 1
    if trees:
        with csv_table(out / "trees.csv", _TREE_COLUMNS) as table:
            for tree, count in trees.items():
                table.writerow(_cells(dict(zip(_TREE_COLUMNS, (*tree, count), strict=True))))
    else:
        (out / "trees.csv").unlink(missing_ok=True)

    if any(row.course for video in videos for row in video.rows):
        write_geojson(out / "fruit.geojson", _fruit_features(videos))
        write_geojson(out / "rows.geojson", _row_features(videos))
    else:
        (out / "fruit.geojson").unlink(missing_ok=True)
        (out / "rows.geojson").unlink(missing_ok=True)


def _cells(fields: dict[str, Any]) -> list[Any]:
    return list((fields | {"video": path_cell(fields["video"]), "class": text_cell(fields["class"])}).values())


def _fruit_fields(videos: Sequence[VideoCount]) -> Iterator[dict[str, Any]]:
    for video in videos:
        for row_number, row in enumerate(video.rows, 1):
            for fruit in row.fruit:
                latitude, longitude = fruit.place or (None, None)
                values = (
                    *(fruit.id, video.label, fruit.class_name, rounded(fruit.along_m, 3), rounded(fruit.height_m, 3)),
                    *(rounded(fruit.diameter_mm, 1), rounded(fruit.diameter_doubt_mm, 1), rounded(fruit.range_m, 2)),
                    *(row_number, fruit.tree, round(fruit.time_s, 2), fruit.sightings),
                    *(rounded(latitude, 7), rounded(longitude, 7)),
                )
                yield dict(zip(FRUIT_COLUMNS, values, strict=True))


def _fruit_features(videos: Sequence[VideoCount]) -> Iterator[Feature]:
    for fields in _fruit_fields(videos):
        place = fields.pop("latitude"), fields.pop("longitude")
        if place[0] is not None:
            yield Feature([place], fields)


def _row_features(videos: Sequence[VideoCount]) -> Iterator[Feature]:
    for video in videos:
        for number, row in enumerate(video.rows, 1):
            if row.course:
                yield Feature(row.course, asdict(RowSummary.of(video.label, number, row)))
