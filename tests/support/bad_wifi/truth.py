"""What the users did, against what is really in the robot's files. It reads none of the server's own records."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from calibration.page.brushes import Stroke
from edge.rig.file import read_rig

WIDTH_PX, HEIGHT_PX = 64, 48


@dataclass
class PaintedStroke:
    phone: int
    fields: dict
    column: int
    """No other stroke touches the top of this one."""
    is_undone: bool = False
    is_acknowledged: bool = False


class StrokeTruth:
    def __init__(self, folder, photos):
        self._folder, self._photos = folder, photos
        self.strokes = {}
        """By id, in the order in which they were painted."""
        self._arrivals = []

    def new_stroke(self, phone, random):
        """All cross each other in the photo's lower half."""
        column = len(self.strokes)
        corners = [(column, 0), (column, 24), (random.randrange(WIDTH_PX), 30), (random.randrange(WIDTH_PX), 30)]
        points = [((x + 0.5) / WIDTH_PX, (y + 0.5) / HEIGHT_PX) for x, y in corners]
        fields = {"photo": random.choice(self._photos), "brush": random.randrange(4), "radius": 0.005, "points": points}
        return PaintedStroke(phone, fields, column)

    def undo(self, phone, photo, undone_id):
        own = [
            stroke_id
            for stroke_id, stroke in self.strokes.items()
            if (stroke.phone, stroke.fields["photo"]) == (phone, photo) and not stroke.is_undone
        ]
        assert undone_id == (own[-1] if own else None), "undo chose another stroke than the phone's own last one"
        if own:
            self.strokes[undone_id].is_undone = True

    def after_request(self, stroke_id, status):
        """`stroke_id` is None for an undo."""
        masks = {photo: self._mask(photo) for photo in self._photos}
        present = [
            one for one, stroke in self.strokes.items() if masks[stroke.fields["photo"]][0, stroke.column] != 255
        ]
        new = [one for one in present if one not in self._arrivals]
        self._arrivals += sorted(new, key=lambda one: one == stroke_id)  # one that was cut short is finished first
        if stroke_id and status == 200:
            self.strokes[stroke_id].is_acknowledged = True
        for one, stroke in self.strokes.items():
            assert one in present or stroke.is_undone or not stroke.is_acknowledged, "an acknowledged stroke is lost"
        for photo, mask in masks.items():
            drawn_once = self._drawn([one for one in self._arrivals if one in present], photo)
            assert (mask == drawn_once).all(), "a stroke was applied again, over later ones"

    def at_end(self):
        kept = [one for one, stroke in self.strokes.items() if not stroke.is_undone]
        arrived = [one for one in self._arrivals if one in kept]
        for phone in {stroke.phone for stroke in self.strokes.values()}:
            painted, landed = ([one for one in ids if self.strokes[one].phone == phone] for ids in (kept, arrived))
            assert landed == painted, "a phone's strokes did not all arrive, in their order"
        for photo in self._photos:
            assert (self._mask(photo) == self._drawn(arrived, photo)).all(), "an undone stroke is still there"

    def _mask(self, photo):
        path = self._folder / "masks" / f"{photo}.png"
        return cv2.imread(str(path), cv2.IMREAD_UNCHANGED) if path.exists() else self._drawn([], photo)

    def _drawn(self, stroke_ids, photo):
        mask = np.full((HEIGHT_PX, WIDTH_PX), 255, np.uint8)
        for stroke_id in stroke_ids:
            if self.strokes[stroke_id].fields["photo"] == photo:
                Stroke(**self.strokes[stroke_id].fields).draw(mask)
        return mask


@dataclass(eq=False)
class Save:
    tab: str
    step: str
    fields: dict
    value: float | None
    """No other save has it. None for timing, which corrects what is there."""


@dataclass
class TabTruth:
    unsaved: set = field(default_factory=set)
    """The steps that have been typed in, and not acknowledged since."""
    working: set = field(default_factory=set)
    acknowledged: dict = field(default_factory=dict)
    """The last save, by step."""


class RigTruth:
    def __init__(self, rig_file):
        self._rig_file = rig_file
        self._text, self._values = rig_file.read_text(), self._read()
        self.saves = []
        self.applied = []
        self._already_applied = set()

    def new_save(self, tab, step, random):
        value = round(1.2 + 0.001 * (len(self.saves) + 1), 3)
        earlier_timings = [save for save in self.saves if save.step == "timing"]
        if step != "timing":
            save = Save(tab, step, {"height_m" if step == "machine" else "distance_m": value}, value)
        elif earlier_timings and random.random() < 0.5:  # the same passes are typed again
            save = Save(tab, step, earlier_timings[-1].fields, None)
        else:
            late_m = 0.01 + 0.001 * len(self.saves)
            edges = {"before_m": 0.05 - late_m, "after_m": 0.05 + late_m}
            save = Save(tab, step, {"slow": {"speed_m_s": 1} | edges, "fast": {"speed_m_s": 2} | edges}, None)
        self.saves.append(save)
        return save

    def after_request(self, save):
        last_of_step = self._applied_to(save.step)[-1:]
        is_repeat = any(last.fields == save.fields for last in last_of_step)
        if is_repeat:
            self._already_applied.add(save)
        if self._rig_file.read_text() == self._text:
            return
        before, self._values, self._text = self._values, self._read(), self._rig_file.read_text()
        changed = [step for step, value in self._values.items() if value != before[step]]
        assert changed == [save.step], "a save changed another step's setting"
        assert save not in self.applied and not is_repeat, "a setting was applied twice"
        later_ones = [other for other in self.saves[self.saves.index(save) + 1 :] if other.tab == save.tab]
        assert not set(later_ones) & set(self._applied_to(save.step)), "a late request undid a newer setting"
        assert save.value in (None, self._values[save.step]), "another value was saved than was typed"
        self.applied.append(save)

    def acknowledge(self, save):
        assert save in self.applied or save in self._already_applied, "an acknowledged setting is lost"

    def check_ticks(self, screen, tab):
        for step in screen["ticks"]:
            applied = self._applied_to(step)
            assert applied and step not in tab.unsaved, "a tick is green for something unsaved"
            own = tab.acknowledged.get(step)
            if step != "timing":
                since_own = applied[applied.index(own) :] if own else applied
                assert screen["rig"][step] in [save.value for save in since_own], "a tick is green for an old value"

    def _applied_to(self, step):
        return [save for save in self.applied if save.step == step]

    def _read(self):
        rig = read_rig(self._rig_file)
        return {"machine": rig.cameras[0].height_m, "scale": rig.row.distance_m, "timing": rig.nozzle[0].offset_m}
