from xml.etree import ElementTree

import pytest

from edge.maps import Label, Shape, metres_from, svg_map


def test_a_degree_has_its_tabled_length_at_45_north():
    assert metres_from((45, 7), [(45.001, 7.001)])[0] == pytest.approx([78.847, 111.132], abs=0.002)


def test_a_row_across_the_date_line_stays_short():
    assert metres_from((0, 179.9995), [(0, -179.9995)])[0] == pytest.approx([111.3, 0], abs=0.1)


def test_north_is_up_and_east_is_right():
    drawing = ElementTree.fromstring(svg_map([Shape([(45, 7)], "red"), Shape([(45.001, 7.001)], "blue")]))
    first, second = [(float(dot.get("cx")), float(dot.get("cy"))) for dot in drawing.iter("circle")]
    assert second[0] > first[0] and second[1] < first[1]


def test_users_text_stays_text():
    drawing = svg_map([Shape([(45, 7), (45, 7.001)], "red", "<b>&")], [Label((45, 7), "<i>")])
    assert "<b>&<i>" in "".join(ElementTree.fromstring(drawing).itertext())
