import json
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

import click
from tqdm import tqdm

import edge
from edge.atomic import write_atomically
from edge.cli.console import Console
from edge.cli.output import EXISTING_FOLDER, FOLDER, json_option, report, say
from edge.errors import OrchardError
from edge.faults import FaultKind
from edge.media.photos import write_picture
from edge.outputs import Output, Step
from edge.rig.settings import GuardSettings, Rig, Speed
from edge.rig.view import View
from edge.simulator.clearance import clearance_scores
from edge.simulator.conditions import Conditions, wavering
from edge.simulator.crowns import with_deep_crowns
from edge.simulator.drawn_row import rendered_row
from edge.simulator.drive import GUARDED_OFFSET_M, OFFSET_M, demo_rig, drive
from edge.simulator.ground import GROUNDS
from edge.simulator.people import OverallsFinder, person_met_at
from edge.simulator.photo_rows import cut_tree_row, photo_row
from edge.simulator.poster import Poster
from edge.simulator.scene import LEAD_IN_M, Scene
from edge.simulator.scoring import spray_scores
from edge.vision.classes import FOLIAGE
from edge.vision.model import Model

_MOST_PHOTOS = 200
_OTHER_SIDE_SEED = 500
_PEOPLE_BEFORE_ROW_M = 0.2


class _Progress(Output):
    def __init__(self, length_m: float) -> None:
        self._length_m = round(length_m)
        self.bar = tqdm(total=self._length_m, unit="m", disable=None, leave=False)

    def on_step(self, step: Step) -> None:
        travel = step.observation.travel
        if travel:
            self.bar.update(min(int(travel.odometer_m), self._length_m) - self.bar.n)


@click.command()
@click.option("--mode", type=click.Choice(["fruit", "canopy"]), default="fruit")
@click.option("--speed", type=click.FloatRange(0.25, 8), default=1.5, help="In m/s; it wavers down to 3/4 of this.")
@click.option("--ground", type=click.Choice(list(GROUNDS)), default="calm", help="rough has all that a real row does.")
@click.option("--sides", type=click.IntRange(1, 2), default=1, help="With 2, a camera and four nozzles on each side.")
@click.option("--tilt", type=click.FloatRange(-45, 30), default=0, help="Degrees up; the camera is moved to suit.")
@click.option("--gnss", is_flag=True, help="Take the speed from a GNSS receiver, not from an encoder.")
@click.option("--people", type=click.IntRange(0, 10), default=0, help="So many beside each row, and a guard for them.")
@click.option("--walk", type=click.FloatRange(-3, 3), default=0, help="Their speed in m/s; negative is oncoming.")
@click.option("--out", type=FOLDER, default="demo", help="The folder for the picture, the summary and the logs.")
@click.option("--model", help="A name or an .onnx file. [default: orchard; for canopy, a forest fitted on the spot]")
@click.option("--scene", "photos", type=EXISTING_FOLDER, help="Drive past these labelled photos.")
@click.option(
    "--cut-out/--whole",
    default=None,
    help="Cut the trees out of those photos, or set them side by side. [default: whole on calm ground]",
)
@click.option("--length", type=click.FloatRange(5, 75), help="Metres of row. [default: 20; with people, 40]")
@click.option("--seed", type=click.IntRange(0), default=0, help="Picks the row, the bumps and the dropped frames.")
@json_option
def demo(
    mode: str,
    speed: float,
    ground: str,
    sides: int,
    tilt: float,
    gnss: bool,
    people: int,
    walk: float,
    out: Path,
    model: str | None,
    photos: Path | None,
    cut_out: bool | None,
    length: float | None,
    seed: int,
    as_json: bool,
) -> None:
    """Drive a simulated sprayer past a row, through the real loop, a pty and a simulated controller."""
    if walk and not people:
        raise OrchardError("--walk is the speed of the people, and there are none; add --people 1")
    out.mkdir(parents=True, exist_ok=True)
    length = length or (40 if people else 20)
    offset_m = GUARDED_OFFSET_M if people else OFFSET_M
    rig = demo_rig(mode, sides, tilt, offset_m, model=model or edge.DEFAULT_MODEL)
    if gnss:
        rig = rig.model_copy(update={"speed": Speed(source="nmea", nmea_port="simulated")})
    fits_one = mode == "canopy" and model is None
    seeds: dict[str, int] = {camera.side: seed + _OTHER_SIDE_SEED * number for number, camera in enumerate(rig.cameras)}
    if photos:
        cuts_out = ground != "calm" if cut_out is None else cut_out
        scenes, setting, forest = _photo_scenes(rig, photos, cuts_out, length, seeds, fits_one)
    else:
        scenes, setting, forest = _rendered_scenes(rig, length, seeds, fits_one)
    if GROUNDS[ground].deep_crowns:
        scenes = {side: with_deep_crowns(scene, seeds[side]) for side, scene in scenes.items()}
    conditions = Conditions(wavering(speed), GROUNDS[ground], seed)
    if people:
        rig = rig.model_copy(update={"guard": GuardSettings(model="a stand-in that finds violet overalls")})
        scenes = {side: _with_people(scene, people, walk, rig, conditions) for side, scene in scenes.items()}
    if forest:
        rig = rig.model_copy(update={"model": f"a forest fitted on other {'photos' if photos else 'rendered frames'}"})
    say(f"Simulated drive: {setting}, {ground} ground, {mode} mode, up to {speed} m/s.")

    length_m = max(scene.length_m for scene in scenes.values())
    poster, progress = Poster(rig, length_m), _Progress(length_m)
    outputs = [poster, progress, Console(left_out=(FaultKind.SHUT, FaultKind.LINK))]
    with progress.bar:
        guard = OverallsFinder() if people else None
        done = drive(rig, forest or edge.load(rig.model), scenes, conditions, outputs, out / "logs", guard)

    scores = spray_scores(done)
    fruit_true = sum(scene.fruit_count for scene in scenes.values())
    summary = {"simulated": True, "scene": setting, "ground": ground, "model": rig.model, "speed_m_s": speed}
    summary |= asdict(scores)
    if sides > 1:
        summary |= {side: asdict(spray_scores(done, side=side)) for side in scenes}
    summary |= {"fruit_true": fruit_true, **done.summary.fields(), "results_received": done.machine.results.total()}
    summary["litres_true"] = round(done.machine.litres(), 5)
    summary["picture"] = str(out / "demo.png")
    title = f"SIMULATED drive at up to {speed} m/s: {setting}, {ground} ground, {mode} mode, model: {rig.model}"
    verdict = (
        f"Blue is where the nozzles aimed.   Edge error: median {scores.edge_error_median_mm} mm, "
        f"p99 {scores.edge_error_p99_mm} mm   Saved: {summary['share_saved']:.0%}   "
        f"Fruit counted: {summary['fruit_counted']} of {fruit_true}"
    )
    if people:
        clearance = clearance_scores(done)
        summary |= asdict(clearance)
        verdict = (
            "Blue is where the nozzles aimed.   People are drawn where the nozzles passed them.   "
            f"Nearest liquid: {clearance.nearest_liquid_m} m"
        )
    write_picture(out / "demo.png", poster.draw(done, title, verdict))
    write_atomically(out / "summary.json", json.dumps(summary, indent=2).encode())
    report(summary, as_json)


def _with_people(scene: Scene, count: int, speed_m_s: float, rig: Rig, conditions: Conditions) -> Scene:
    """The camera meets them at even distances along the row."""
    apart_m = (scene.length_m - LEAD_IN_M) / count
    places_m = [LEAD_IN_M + (number + 0.5) * apart_m for number in range(count)]
    range_m = rig.row.distance_m - _PEOPLE_BEFORE_ROW_M
    return replace(scene, people=[person_met_at(at_m, conditions.speed_m_s, range_m, speed_m_s) for at_m in places_m])


def _rendered_scenes(
    rig: Rig, length_m: float, seeds: dict[str, int], fits_one: bool
) -> tuple[dict[str, Scene], str, Model | None]:
    scenes = {side: rendered_row(rig.row.distance_m, length_m, seed) for side, seed in seeds.items()}
    if not fits_one:
        return scenes, "rendered row", None
    from calibration.stand_in import rendered_forest

    return scenes, "rendered row", rendered_forest(View.of(rig), min(seeds.values()))


def _photo_scenes(
    rig: Rig, folder: Path, cuts_out: bool, length_m: float, seeds: dict[str, int], fits_one: bool
) -> tuple[dict[str, Scene], str, Model | None]:
    from calibration.labels.folder import LabelledFolder
    from calibration.labels.photos import TrainingPhoto
    from calibration.stand_in import photo_forest

    photos, counts = [], []
    for photo in islice(LabelledFolder(folder), _MOST_PHOTOS):
        if photo.mask is not None:
            photos.append(TrainingPhoto.from_labelled(photo.name, photo.frame, photo.mask))
            counts.append(None if photo.boxes is None else len(photo.boxes))
    if len(photos) < 1 + fits_one:
        raise OrchardError(f"{folder} has too few photos with masks to drive past; add some to {folder / 'masks'}")
    every = 1 + fits_one  # the photos in between teach the forest
    forest = photo_forest(photos[1::2]) if fits_one else None

    trees = [(photo.frame, photo.mask) for photo in photos[::every] if (photo.mask == FOLIAGE).mean() > 0.02]
    if cuts_out and trees:  # photos of fruit alone have no tree to cut out
        scenes = {side: cut_tree_row(trees, rig.row.distance_m, length_m, seed) for side, seed in seeds.items()}
        return scenes, "trees cut from real photos", forest
    panels = [(photo.frame, photo.mask, count) for photo, count in zip(photos, counts, strict=True)]
    scene = photo_row(panels[::every], View.of(demo_rig(rig.mode)))
    return dict.fromkeys(seeds, scene), "real photos side by side", forest
