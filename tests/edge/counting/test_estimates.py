import numpy as np
import pytest

from edge.counting.hand_counts import Stretch, correction_from, read_hand_counts
from edge.counting.rows import Row, RowFruit
from edge.counting.sizes import diameters
from edge.counting.trees import trees_by_spacing, trees_by_trunks, trunks_ahead_m, trunks_from
from edge.counting.videos import VideoCount
from edge.errors import OrchardError
from edge.tracking.position import CountedFruit, Position, Size
from edge.vision.segmentation import Segmentation


def video_with(places_m):
    fruit = [RowFruit(0, "fruit", 0, 9, along_m) for along_m in places_m]
    return VideoCount("a.mp4", [Row(fruit, 0, 1, 1, None, [], 0)], None, None)


def test_the_corrections_error_holds_the_true_number_19_times_in_20():
    random, hits = np.random.default_rng(0), 0
    for _ in range(200):
        true = random.poisson(30, 40)
        seen = random.binomial(true, random.uniform(0.45, 0.75, 40))
        picked = random.choice(40, 5, replace=False).tolist()
        stretches = [Stretch("", "", None, "", "along_m", metre, metre + 1, true[metre]) for metre in picked]
        correction = correction_from(stretches, [video_with(np.repeat(np.arange(40) + 0.5, seen).tolist())])
        hits += abs(correction.fruit_estimated - true.sum()) <= correction.error
    assert 180 <= hits <= 198


@pytest.mark.parametrize(
    "text",
    [
        "from_m,to_m,count\n0,2.5,12\n",
        "\ufeffFrom_m;To_m;Count\r\n0;2,5;12,0\r\n;;\r\n",
        "Block 4\nnote,from_m,to_m,count\nby the gate,0,2.5,12\nTotal,0,2.5,12",
        "sep=\t\ncount\tfrom_m\tto_m\n12\t0\t2.5",
    ],
)
def test_hand_counts_are_read_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "hand.csv").write_text(text)
    [stretch] = read_hand_counts(tmp_path / "hand.csv")
    assert (stretch.start, stretch.end, stretch.count) == (0, 2.5, 12)


@pytest.mark.parametrize("line", ["0,2,5,12", "3,2,12", "0,2", "0,2,1.200", "0,nan,3"])
def test_a_doubtful_hand_count_is_refused_by_its_line(tmp_path, line):
    (tmp_path / "hand.csv").write_text(f"from_m,to_m,count\n{line}")
    with pytest.raises(OrchardError, match="csv: line 2 "):
        read_hand_counts(tmp_path / "hand.csv")


def test_a_hand_count_must_say_which_video_it_is_of():
    with pytest.raises(OrchardError, match="column `video`"):
        correction_from([Stretch("", "", None, "", "along_m", 0, 1, 5)], [video_with([0.5])] * 2)


def test_a_pear_is_sized_across_and_a_half_hidden_one_not_at_all():
    sizes = [Size(0.06, 0.09, 0.01, 0.9)] * 3 + [Size(0.04, 0.09, 0.01, 0.9), Size(0.06, 0.09, 0.01, 0.6), None]
    fruit = [CountedFruit(0, 1, Position(0, 1, 1, 0.06, 0.09, True), size, 9, 0.9) for size in sizes]
    lengths_m = [diameter and round(diameter.length_m, 3) for diameter in diameters(fruit, focal_px=300)]
    assert lengths_m == [0.06, 0.06, 0.06, None, None, None]


def test_a_trunk_is_found_where_it_stands(view):
    labels = np.zeros((300, 400), np.uint8)
    labels[200:, 255:265] = 3
    assert trunks_ahead_m(Segmentation((400, 300), None, labels, None), view) == pytest.approx([60 * view.pixel_m])


def test_a_tree_whose_trunk_is_hidden_keeps_its_number():
    trunks_m = trunks_from(np.repeat([0, 1.05, 2, 4.1, 5, 6], 3), picture_width_m=2)
    assert trees_by_trunks(np.array([-0.2, 2.4, 2.9, 6.3]), trunks_m).tolist() == [1, 3, 4, 7]


def test_uneven_trunks_give_no_trees():
    assert not len(trunks_from(np.repeat([0, 0.4, 2, 2.9, 5.5, 6], 3), picture_width_m=2))


def test_a_spacing_parts_trees_where_fruit_are_fewest():
    along_m = np.array([1.7, 2.0, 2.3, 3.8, 4.2, 7.7, 8.3])
    assert trees_by_spacing(along_m, 2).tolist() == [1, 1, 1, 2, 2, 4, 4]
