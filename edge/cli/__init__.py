"""The `orchard` command."""

import atexit
import gc
import os
import warnings
from typing import Any

import click

from edge.cli.groups import LazyGroup
from edge.errors import OrchardError

_COMMANDS = {
    "demo": ("edge.cli.demo", "Drive a simulated row through the real loop."),
    "segment": ("edge.cli.segment", "Turn photos and videos into masks and a fruit list."),
    "count": ("edge.cli.count", "Count and size the fruit in a video of the row."),
    "init": ("edge.cli.init", "Write a commented rig file."),
    "run": ("edge.cli.run", "Run the robot's loop."),
    "calibrate": ("calibration.cli.calibrate", "Set up the rig and teach a model, from a phone or here."),
    "evaluate": ("calibration.cli.evaluate", "Score a model against labelled photos."),
    "import": ("edge.cli.import_model", "Say what the classes of a YOLO export mean."),
    "leaf": ("edge.cli.leaf", "Learn and identify the species of single leaves."),
    "status": ("edge.cli.status", "Show, disarm or reload the running loop."),
    "logs": ("edge.cli.logs", "Pull, summarise and export logs, and write the spray record."),
    "fleet": ("edge.cli.fleet", "See several robots at once, and send them models."),
    "replay": ("edge.cli.replay", "Run a log through the tracker and planner again."),
    "doctor": ("edge.cli.doctor", "Check the robot, and name each remedy."),
    "link": ("edge.cli.link", "Read the serial line, or test the nozzles."),
    "bench": ("edge.cli.bench", "Time models on this machine."),
}
_IN_CALIBRATE_EXTRA = "flask", "scipy", "segno", "skl2onnx", "sklearn", "threadpoolctl", "waitress"


class _Orchard(LazyGroup):
    table = _COMMANDS

    def invoke(self, ctx: click.Context) -> Any:
        """A user's mistake becomes one line."""
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, click.exceptions.NoArgsIsHelpError):
            raise
        except click.UsageError as error:
            hint = f"See `{(error.ctx or ctx).command_path} --help`."
            raise click.ClickException(f"{error.format_message()} {hint}") from error
        except OrchardError as error:
            raise click.ClickException(str(error)) from error
        except ModuleNotFoundError as error:
            package = (error.name or "").partition(".")[0]
            if package not in _IN_CALIBRATE_EXTRA:
                raise
            raise click.ClickException(
                f"this needs {package}, which a lean install leaves out; in the clone, run pip install '.[calibrate]', "
                "or on a robot sudo deploy/install.sh"
            ) from error
        except OSError as error:
            where = f"{error.filename2 or error.filename}: " if error.filename else ""
            raise click.ClickException(
                f"{where}{error.strerror or error}; check the path, its rights and the disk"
            ) from error


@click.group("orchard", cls=_Orchard, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="orchard-edge")
def orchard() -> None:
    """Fruit targets and nozzle commands from camera frames."""


def main() -> None:
    # The libraries' own complaints would only repeat ours. OpenCV reads these as it loads.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    warnings.filterwarnings("ignore", module="PIL")
    atexit.register(gc.freeze)  # collecting Numba's objects on the way out takes a fifth of a second
    orchard()
