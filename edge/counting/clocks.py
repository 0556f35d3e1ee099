"""Lines a video's clock up with a track's."""

from dataclasses import dataclass
from pathlib import Path

from edge.errors import OrchardError
from edge.media.containers import filmed_at
from edge.media.videos import Video
from edge.odometry.gps_track import GpsTrack, moment_in

_SLACK_S = 5.0  # by which a video may start before its track, or end after it


@dataclass(frozen=True)
class TrackOffset:
    seconds: float
    """From the track's start to the video's."""
    told_by: str


def track_offset(video: Path, track: GpsTrack, given: str | None, is_only_video: bool) -> TrackOffset:
    """`given` is a number of seconds or a date and time."""
    with Video(video) as opened:
        lasts_s = opened.stated_s

    def fits(seconds: float) -> bool:
        return -_SLACK_S <= seconds <= track.lasts_s - lasts_s + _SLACK_S

    camera_time = filmed_at(video)
    if given is not None:
        offset = TrackOffset(_seconds_in(given, track), "as --video-start says")
    elif camera_time and fits(track.seconds_until(camera_time)):
        offset = TrackOffset(track.seconds_until(camera_time), "by the camera's clock")
    elif is_only_video and (not camera_time or abs(track.lasts_s - lasts_s) <= _SLACK_S):
        offset = TrackOffset(0, "for want of a time of its own; if not, give --video-start")
    else:
        raise OrchardError(
            f"{video} has no time of its own that falls within the track; "
            "give --video-start, as the seconds from the track's start to the video's"
        )
    if not fits(offset.seconds):
        raise OrchardError(
            f"{video} would run from {offset.seconds:.0f} to {offset.seconds + lasts_s:.0f} s of a track that lasts "
            f"{track.lasts_s:.0f} s; check --track and --video-start"
        )
    return offset


def _seconds_in(given: str, track: GpsTrack) -> float:
    try:
        return track.seconds_until(moment_in(given)) if ":" in given else float(given)
    except ValueError as error:
        raise OrchardError(
            f"--video-start {given} is no time; give seconds into the track, or a time like 2026-09-01T10:20:30+02:00"
        ) from error
