"""What the report of a ten-hour day with two cameras costs. Writing that day's logs takes about a minute."""

import json
import random
import tempfile
from itertools import count, cycle
from pathlib import Path

import edge
from benchmarks.commands import cost_of
from benchmarks.timing import Tables, frames_in
from edge.logs import records
from edge.logs.reading import runs_in
from edge.logs.segments import Series
from edge.reports import Reason
from edge.simulator.conditions import Conditions, wavering
from edge.simulator.drawn_row import rendered_row
from edge.simulator.drive import demo_rig, drive
from tests.support.spray_days import NOON_NS, SPEED_M_S, Day

_HOURS, _FPS, _FRAMES_A_FLUSH, _FRAMES_A_PICTURE = 10, 30, 6, 75
_ROW_M = 200
_DAWN_NS = NOON_NS - 6 * 3600 * 10**9


def _frame_records(folder: Path) -> list[tuple[str, bytes]]:
    """Those of a short simulated drive, with its fruit."""
    drive(demo_rig("canopy", sides=2), edge.load(), rendered_row(1.5, 5), Conditions(wavering(2)), logs=folder)
    [batch] = runs_in(folder)[0].batches("results")
    return [(message.topic, message.data) for message in batch.only(records.FRAME, records.FRUIT).messages()]


def _picture_records(data: Path) -> list[tuple[bytes, bytes]]:
    """Real photos and their masks, as the recorder encodes them."""
    model, encoded = edge.load(), []
    for photo in frames_in(data / "apples-fuji" / "test" / "images")[:20]:
        result = model.segment(photo)
        picture = records.image_fields(result.working_frame, "jpeg", 0, 0, quality=80)
        mask = records.image_fields(result.working_labels, "png", 0, 0)
        encoded.append((json.dumps(picture).encode(), json.dumps(mask).encode()))
    return encoded


def write_day(data: Path, scratch: Path) -> None:
    """Rows with a pause at each end, and a dry stretch in each. Frames and pictures repeat."""
    frames, pictures = cycle(_frame_records(scratch / "drive")), cycle(_picture_records(data))
    frame_numbers, chance = count(), random.Random(0)

    def add_a_second_of_frames(day: Day) -> None:
        for tick in range(_FPS):
            time_ns = day.now_ns - (_FPS - tick) * 10**9 // _FPS
            number = next(frame_numbers)
            for camera in range(2):
                topic = None
                while topic != records.FRAME:
                    topic, message = next(frames)
                    day.results.add_encoded(topic, message, time_ns, time_ns - 90_000_000)
                if number % _FRAMES_A_PICTURE == 0:
                    picture, mask = next(pictures)
                    picture_series.add_encoded(records.PICTURES[camera], picture, time_ns)
                    picture_series.add_encoded(records.MASKS[camera], mask, time_ns)
                    picture_series.flush(to_disk=False)
            if tick % _FRAMES_A_FLUSH == 0:
                day.results.flush(to_disk=False)

    rig = demo_rig("canopy", sides=2, name="sprayer-1")
    with Day(scratch / "logs", rig, _DAWN_NS, gps_noise_m=0.3, on_second=add_a_second_of_frames) as day:
        picture_series = Series(day.folder / day.name, "pictures", day.about)
        for side in cycle((1, -1)):
            before_m = chance.uniform(10, _ROW_M - 20)
            day.straight(before_m)
            day.straight(5, chance.choice([Reason.NOT_SEEN, Reason.DOUBTFUL]), nozzles=(1, 2, 3, 4))
            day.straight(_ROW_M - 5 - before_m)
            day.turn(-180 * side, paused=True)
            if day.driven_m >= _HOURS * 3600 * SPEED_M_S:
                break
        picture_series.close()


def tables(data: Path) -> Tables:
    with tempfile.TemporaryDirectory() as name:
        logs = Path(name, "logs")
        write_day(data, Path(name))
        cost = cost_of("logs", "summary", logs)
        figures = {"seconds": round(cost.seconds, 1), "peak_mb": cost.peak_mb}
        figures["page_mb"] = round((logs / "report.html").stat().st_size / 1e6, 1)
        yield "A ten-hour day with two cameras", {"logs summary": figures}
