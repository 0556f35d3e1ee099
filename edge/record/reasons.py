"""How each reason looks in a report, and what it means to a grower."""

from dataclasses import dataclass

from edge.faults import FaultKind
from edge.record.timeline import REASONS
from edge.reports import Reason

AS_MEANT = Reason.SPRAYED, Reason.NO_TARGET, Reason.PAUSED, Reason.REVERSED_OVER
"""Any other reason may have left a tree dry."""


@dataclass(frozen=True)
class Look:
    name: str
    colour: str
    cause: str
    remedy: str = ""
    faults: tuple[FaultKind, ...] = ()
    """The kinds that may say more."""


_LOOKS = (
    Look("sprayed", "#1f6fc4", "liquid went on"),
    Look("no target", "#cfc8ab", "there was nothing to spray"),
    Look(
        "doubtful",
        "#f2b600",
        "something stood there that the model did not take for a tree",
        "Look at the pictures. If it is a tree, spray it again and teach the model.",
    ),
    Look(
        "not seen",
        "#d11a1a",
        "the camera gave no usable picture",
        "Spray it again. Check the lens, the cable and the light.",
        (FaultKind.PICTURE, FaultKind.CAMERA, FaultKind.GUARD, FaultKind.KNOCKED, FaultKind.LINK),
    ),
    Look("too fast", "#f26b1d", "the machine went too fast", "Spray it again, more slowly.", (FaultKind.TOO_FAST,)),
    Look(
        "no speed",
        "#7a1030",
        "the machine did not know its speed",
        "Spray it again. Check the wheel sensor or the GPS.",
        (FaultKind.SPEED, FaultKind.ODOMETER),
    ),
    Look(
        "kept clear",
        "#a23fd1",
        "a person or an animal was near",
        "Spray it once the way is clear.",
        (FaultKind.KEEPING_CLEAR,),
    ),
    Look("paused", "#9aa0a6", "the pause switch was on"),
    Look(
        "disarmed",
        "#2b2f33",
        "the sprayer was not armed, or STOP had been pressed",
        "If that was not meant, spray it again.",
        (FaultKind.LINK, FaultKind.SHUT),
    ),
    Look("reversed over", "#7cc7bd", "this ground had already been driven"),
)
_BY_NAME = {look.name: look for look in _LOOKS}
LOOKS = (
    *(_BY_NAME.get(reason.value, Look(reason.value, "#e0439a", f'it was "{reason.value}"')) for reason in REASONS),
    Look("not logged", "#ffffff", "the log does not say"),
)
"""In the order of `REASONS`, and then for `NOT_LOGGED`."""
