"""Between the pixels of an upright frame and metres at the row."""

from dataclasses import dataclass

from edge.errors import OrchardError
from edge.rig.lens import focal_px, upright_size
from edge.rig.settings import Nozzle, Rig

_TRUSTED_SHARE = 0.25  # of the frame's width, each side of the centre column; beyond it parallax misleads
_LEAST_BAND_SEEN = 0.9


@dataclass(frozen=True)
class View:
    width_px: int
    height_px: int
    focal_px: float
    ahead: int
    """1 if the way ahead is to the right in the picture, -1 if to the left."""
    camera_height_m: float
    distance_m: float

    @classmethod
    def of(cls, rig: Rig, size: tuple[int, int]) -> "View":
        """For upright frames of this size, at whatever scale."""
        camera = rig.camera
        focal = focal_px(upright_size(size, camera.rotation_deg)[0], camera.field_of_view_deg)
        return cls(*size, focal, 1 if camera.side == "left" else -1, camera.height_m, rig.row.distance_m)

    @property
    def pixel_m(self) -> float:
        return self.distance_m / self.focal_px

    @property
    def trusted_m(self) -> float:
        """How far ahead of and behind the camera one frame counts as having seen the row."""
        return _TRUSTED_SHARE * self.width_px * self.pixel_m

    def height_m(self, y_px: float, range_m: float) -> float:
        return self.camera_height_m + (self.height_px / 2 - y_px) * range_m / self.focal_px

    def y_px(self, height_m: float) -> float:
        return self.height_px / 2 - (height_m - self.camera_height_m) / self.pixel_m

    def band_rows(self, nozzle: Nozzle) -> slice:
        top = min(max(round(self.y_px(nozzle.top_m)), 0), self.height_px - 1)
        return slice(top, min(max(round(self.y_px(nozzle.bottom_m)), top + 1), self.height_px))

    def check_bands(self, rig: Rig) -> None:
        lowest, highest = self.height_m(self.height_px, self.distance_m), self.height_m(0, self.distance_m)
        for number, nozzle in enumerate(rig.nozzle, 1):
            seen_m = min(nozzle.top_m, highest) - max(nozzle.bottom_m, lowest)
            if seen_m < _LEAST_BAND_SEEN * (nozzle.top_m - nozzle.bottom_m):
                raise OrchardError(
                    f"nozzle {number} wets {nozzle.bottom_m} to {nozzle.top_m} m, but the camera sees only "
                    f"{max(lowest, 0):.2f} to {highest:.2f} m of the row; move or turn the camera, or narrow the band"
                )
