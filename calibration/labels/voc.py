"""Pascal VOC's XML, one file for each photo."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from calibration.labels.annotation import Annotation, Shape, rectangle
from edge.errors import OrchardError
from edge.vision.class_names import ClassNames

VOC = "Pascal VOC"


def voc_annotation(path: Path, root: Element, names: ClassNames) -> Annotation:
    width, height = (int(float(root.findtext(f"size/{side}") or 0)) for side in ("width", "height"))
    shapes = [_shape(element, names) for element in root.findall("object")]
    return Annotation(path, VOC, shapes, (width, height) if width and height else None)


def _shape(element: Element, names: ClassNames) -> Shape:
    class_id = names.class_of(element.findtext("name", ""))
    polygon = [float(child.text or "") for child in element.findall("polygon/*") if child.tag[0] in "xy"]
    if len(polygon) >= 6:  # Roboflow's addition: x1, y1, x2, y2 and so on
        return Shape(class_id, [np.reshape(polygon, (-1, 2))])
    box = element.find("bndbox")
    if box is None:
        raise OrchardError("one of its objects has no bndbox, so it is not Pascal VOC; export the labels as COCO")
    corners = [float(box.findtext(side, "")) for side in ("xmin", "ymin", "xmax", "ymax")]
    return Shape(class_id, [rectangle(*corners)], only_a_box=True)
