import math
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from edge.atomic import alone_in, write_atomically
from edge.batch.jobs import Job, input_files, jobs_for
from edge.cli.output import ANY_PATH, FOLDER, Problems, json_option, model_option, print_table, report, say
from edge.cli.start_up import prepare_for_frames
from edge.counting.clocks import TrackOffset, track_offset
from edge.counting.hand_counts import correction_from, read_hand_counts
from edge.counting.report import report_page
from edge.counting.rows import Filming
from edge.counting.summary import Summary, summary_of
from edge.counting.tables import write_tables
from edge.counting.videos import VideoJob, count_videos
from edge.errors import OrchardError
from edge.media.files import is_video
from edge.odometry.gps_track import GpsTrack, read_track

_EXISTING_FILE = click.Path(path_type=Path, exists=True, dir_okay=False)
_MARKED = ".ids.mp4"


@click.command()
@click.argument("videos", nargs=-1, required=True, type=ANY_PATH)
@click.option("--out", required=True, type=FOLDER, help="The folder for fruit.csv and report.html.")
@model_option
@click.option("--speed", type=click.FloatRange(0.01, 15), metavar="M_S", help="The camera's usual speed.")
@click.option("--track", type=_EXISTING_FILE, help="A GPX or NMEA file, recorded while filming.")
@click.option(
    "--video-start",
    multiple=True,
    metavar="WHEN",
    help="Seconds into the track, or a time like 2026-09-01T10:20:30+02:00; once for each video.",
)
@click.option("--distance", type=click.FloatRange(0.1, 50), metavar="M", help="From the camera to the usual fruit.")
@click.option(
    "--field-of-view",
    type=click.FloatRange(10, 140),
    metavar="DEG",
    help="Across the upright picture's width.  [default: 67 across its longer side]",
)
@click.option("--camera-height", type=click.FloatRange(0, 12), default=Filming.camera_height_m, metavar="M")
@click.option("--tree-spacing", type=click.FloatRange(0.2, 30), metavar="M", help="For counts by tree.")
@click.option("--hand-counts", type=_EXISTING_FILE, help="A CSV file of stretches, to allow for hidden fruit.")
@click.option("--draw-ids", is_flag=True, help="Also write each video with the fruit's ids drawn on.")
@click.option("--workers", type=click.IntRange(1, 1024), help="[default: one for each core]")
@json_option
def count(
    videos: tuple[Path, ...],
    out: Path,
    model: str,
    speed: float | None,
    track: Path | None,
    video_start: tuple[str, ...],
    distance: float | None,
    field_of_view: float | None,
    camera_height: float,
    tree_spacing: float | None,
    hand_counts: Path | None,
    draw_ids: bool,
    workers: int | None,
    as_json: bool,
) -> None:
    """Count and size the fruit in videos of a row, filmed sideways while walking or driving."""
    if any(math.isnan(number or 0) for number in (speed, distance, field_of_view, camera_height, tree_spacing)):
        raise OrchardError("nan is not a number; give one, or leave that option out")
    if speed and track:
        raise OrchardError("--speed and --track would each give the scale; give only one")
    if tree_spacing and not (speed or track or distance):
        raise OrchardError("--tree-spacing needs metres along the row; add --speed, --track or --distance")
    filming = Filming(field_of_view, distance, speed, read_track(track) if track else None, camera_height, tree_spacing)
    stretches = read_hand_counts(hand_counts) if hand_counts else []
    problems = Problems()
    files = _video_files(videos, out, problems)
    offsets = _track_offsets(files, filming.track, video_start)
    jobs = [
        VideoJob(file.path, file.label, model, filming, offset, out / f"{file.stem}{_MARKED}" if draw_ids else None)
        for file, offset in zip(files, offsets, strict=True)
    ]

    prepare_for_frames()
    out.mkdir(parents=True, exist_ok=True)
    with alone_in(out, f"another command is writing to {out}; wait for it, or choose another --out"):
        with tqdm(total=len(jobs), disable=None, bar_format="{l_bar}{bar}| {elapsed}<{remaining}") as progress:
            workers = workers or len(os.sched_getaffinity(0))
            counts = count_videos(jobs, workers, lambda done: progress.update(done - progress.n))
        for video in counts:
            if video.problem:
                problems(OrchardError(video.problem))
        if not any(video.rows for video in counts):  # an earlier count's files are worth more than empty ones
            problems.exit_if_any()
        correction = None
        with problems.noted():
            correction = correction_from(stretches, counts) if stretches else None
        summary = summary_of(counts, filming, correction)
        write_tables(counts, out)
        write_atomically(out / "report.html", report_page(counts, summary).encode(errors="replace"))
    _print(summary, problems.count, out, as_json)
    problems.exit_if_any()


def _video_files(given: Sequence[Path], out: Path, problems: Problems) -> list[Job]:
    for path in given:
        if path.is_file() and not is_video(path):
            problems(OrchardError(f"{path} is not a video; for photos, use `orchard segment`"))
    paths = input_files(given, out, problems)
    files = jobs_for([path for path in paths if is_video(path) and not path.name.endswith(_MARKED)])
    if not files:
        problems.exit_if_any()
        raise OrchardError("there is no video to count; give a video, or a folder with some")
    return files


def _track_offsets(files: Sequence[Job], track: GpsTrack | None, starts: Sequence[str]) -> list[TrackOffset | None]:
    if starts and not (track and len(starts) == len(files)):
        raise OrchardError(f"--video-start needs --track, and must be given once for each of the {len(files)} videos")
    given: Sequence[str | None] = starts or [None] * len(files)
    return [
        track_offset(file.path, track, start, is_only_video=len(files) == 1) if track else None
        for file, start in zip(files, given, strict=True)
    ]


def _print(summary: Summary, failed: int, out: Path, as_json: bool) -> None:
    figures: dict[str, Any] = asdict(summary) | {"failed": failed, "report": str(out / "report.html")}
    if not as_json:
        del figures["notes"]
        print_table({f"{row.pop('video')}, row {row.pop('row')}": row for row in figures.pop("rows")})
        click.echo()
    report(figures, as_json)
    for note in summary.notes:
        say(note)
