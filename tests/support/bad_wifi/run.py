"""One seeded run: two phones, of which one has two tabs, paint, undo and save while all else goes wrong."""

import json
from collections import Counter
from random import Random

import cv2
import numpy as np

from tests.support.bad_wifi.parts import Server
from tests.support.bad_wifi.truth import HEIGHT_PX, WIDTH_PX, RigTruth, StrokeTruth, TabTruth

RIG = 'model = "sai-lda"\n[[nozzle]]\nbottom_m = 0.9\ntop_m = 1.5\noffset_m = 2.0\n'
PHOTOS = "one", "two"
PHONE_OF_TAB = {"a": 1, "a2": 1, "b": 2}
STEPS = "machine", "scale", "timing"
TURNS = 80
MOVES = {"stroke": 9, "undo": 4, "save": 8, "type": 1, "load": 2, "reload": 2, "wait": 14, "carry": 65}
FATES = {"fine": 50, "dropped": 10, "answer lost": 10, "cut off": 3, "late": 8, "repeated": 10, "disk": 6, "kill": 5}


class Run:
    def __init__(self, seed, folder, phones, tamper=lambda request: request):
        """`tamper` changes each request on its way, to show that the checks can fail."""
        self._random, self._phones, self._tamper = Random(seed), phones, tamper
        (folder / "rig.toml").write_text(RIG)
        (folder / "labelled/images").mkdir(parents=True)
        for photo in PHOTOS:
            cv2.imwrite(str(folder / f"labelled/images/{photo}.png"), np.full((HEIGHT_PX, WIDTH_PX, 3), 99, np.uint8))
        self._server = Server(folder / "rig.toml", folder / "labelled")
        self._strokes = StrokeTruth(folder / "labelled", PHOTOS)
        self._rig = RigTruth(folder / "rig.toml")
        self._tabs, self._screens, self._save_of_change = {}, {}, {}
        self._on_the_way, self._late = [], []
        self.counts = Counter()

    def play(self):
        self._phones("reset")
        for tab in PHONE_OF_TAB:
            self._reload(tab)
        for _ in range(TURNS):
            move = getattr(self, f"_{self._draw(MOVES)}")
            move(self._random.choice(list(PHONE_OF_TAB)))
        self._let_all_arrive()
        self._strokes.at_end()
        self.counts.update(strokes=len(self._strokes.strokes), saves=len(self._rig.saves), saved=len(self._rig.applied))
        return self.counts

    def _draw(self, weights):
        return self._random.choices(list(weights), list(weights.values()))[0]

    def _tell(self, command, **details):
        report = self._phones(command, **details)
        self._on_the_way += report["sent"]
        self._screens = report["screens"]
        for finished in report["finished"]:
            self._note_outcome(self._rig.saves[finished["save"]], finished["isSaved"])
        for request in report["sent"]:
            self._note_change(request)
        for name, screen in self._screens.items():
            self._rig.check_ticks(screen, self._tabs[name])
            self.counts["ticks seen"] += len(screen["ticks"])
        return report["result"]

    def _note_outcome(self, save, is_saved):
        tab = self._tabs[save.tab]
        tab.working.remove(save.step)
        if is_saved:
            self._rig.acknowledge(save)
            tab.unsaved.discard(save.step)
            tab.acknowledged[save.step] = save

    def _note_change(self, request):
        """A new change is the newest save with those fields that its tab has made."""
        change = request["headers"].get("X-Change")
        if change and change not in self._save_of_change:
            wanted = request["tab"], json.loads(request["body"])
            saves = [save for save in self._rig.saves if (save.tab, save.fields) == wanted]
            self._save_of_change[change] = saves[-1]

    def _reload(self, tab):
        self._tabs[tab] = TabTruth()
        self._tell("open", name=tab, phone=PHONE_OF_TAB[tab], token=self._server.token)

    def _stroke(self, tab):
        stroke = self._strokes.new_stroke(PHONE_OF_TAB[tab], self._random)
        self._strokes.strokes[self._tell("stroke", name=tab, fields=stroke.fields)] = stroke

    def _undo(self, tab):
        photo = self._random.choice(PHOTOS)
        self._strokes.undo(PHONE_OF_TAB[tab], photo, self._tell("undo", name=tab, photo=photo))

    def _type(self, tab):
        """Returns the step. None if that step's form is busy, and so takes no typing."""
        step = self._random.choice(STEPS)
        if step in self._tabs[tab].working:
            return None
        self._tabs[tab].unsaved.add(step)
        self._tell("type", name=tab, step=step)
        return step

    def _save(self, tab):
        step = self._type(tab)
        if step:
            save = self._rig.new_save(tab, step, self._random)
            self._tabs[tab].working.add(step)
            self._tell("save", name=tab, save=self._rig.saves.index(save), step=step, fields=save.fields)

    def _load(self, tab):
        self._tell("load", name=tab)

    def _wait(self, _tab):
        self._tell("wait", ms=self._random.choice([1000, 1000, 1000, 13_000]))

    def _carry(self, _tab):
        """Any request may go first. Now and then it is one that the phone has long given up."""
        is_late_ones_turn = self._late and self._random.random() < 0.15
        queue = self._late if is_late_ones_turn else self._on_the_way
        if queue:
            self._carry_as(self._draw(FATES), queue.pop(self._random.randrange(len(queue))))

    def _carry_as(self, fate, request):
        self.counts[fate] += 1
        if fate in ("late", "repeated"):
            self._late.append(request)
        reply = (
            None if fate in ("dropped", "late") else self._serve(request, fate if fate in ("disk", "kill") else None)
        )
        if reply is None or fate == "answer lost":
            if self._random.random() < 0.7:  # else the phone hears nothing, until its time is up
                self._tell("answer", number=request["number"])
        else:
            status, body = reply
            self._tell("answer", number=request["number"], status=status, body=None if fate == "cut off" else body)

    def _serve(self, request, failure):
        is_change = "X-Change" in request["headers"]
        good_writes = self._random.randrange(6 if is_change else 3)
        reply = self._server.handle(self._tamper(request), failure, good_writes)
        if is_change:
            self._rig.after_request(self._save_of_change[request["headers"]["X-Change"]])
        elif request["method"] == "POST":
            self._strokes.after_request(json.loads(request["body"]).get("id"), reply and reply[0])
        return reply

    def _let_all_arrive(self):
        """The Wi-Fi is good again. The late requests come last of all."""
        for _ in range(300):
            is_waiting = any(screen["waiting"] for screen in self._screens.values())
            if self._on_the_way:
                self._carry_as("fine", self._on_the_way.pop(0))
            elif is_waiting or any(tab.working for tab in self._tabs.values()):
                self._tell("wait", ms=13_000)
            elif self._late:
                self._carry_as("fine", self._late.pop())
            else:
                return
        raise AssertionError("a phone never finished sending")
