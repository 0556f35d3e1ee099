"""One fruit's path across the picture."""

from dataclasses import dataclass

from edge.rig.view import View
from edge.vision.segmentation import Fruit

_PRIOR_PX = 3.0  # the belief that a fruit moves with the row weighs as much as this much travel
_MEASURED_BASELINE = 0.1  # of the frame's width
_CONFIRMING_HITS = 3
_LEAST_HIT_RATE = 0.3


@dataclass(frozen=True)
class Position:
    """A fruit in metres. `along_m` is the odometer reading at which the camera is square with it."""

    along_m: float
    height_m: float
    range_m: float
    width_m: float
    tall_m: float
    measured: bool


class Track:
    """Fits x = intercept + gain × slide, where slide is how far the face of the row has moved in the picture.

    The gain is the row's distance over the fruit's, which is how parallax gives its range.
    """

    def __init__(self, track_id: int, fruit: Fruit, slide_px: float, view: View, on_new_ground: bool) -> None:
        self.id = track_id
        self.on_new_ground = on_new_ground
        self.hits = self.misses = self._frames = 0
        self._forget_fit(slide_px)
        self.see(fruit, slide_px, view)

    def rebase(self, old_slide_px: float, new_slide_px: float) -> None:
        """Carry on under another measure of the slide."""
        self.x_px: float = self.expected_x_px(old_slide_px)
        self.slide_px = new_slide_px
        self._forget_fit(new_slide_px)

    def _forget_fit(self, slide_px: float) -> None:
        self._first_slide_px = slide_px
        self._fitted = 0
        self._sums = [0.0] * 7
        self.gain, self._spread = 1.0, 0.0

    def see(self, fruit: Fruit, slide_px: float, view: View) -> None:
        x0, y0, x1, y1 = fruit.box
        if self.misses and self._is_far_from_expected(fruit, slide_px, view):
            self._forget_fit(slide_px)  # the earlier sightings may be of another fruit, and would skew the range
        self.x_px, self.y_px = fruit.centre
        self.size_px = max(x1 - x0, y1 - y0)
        self.slide_px = slide_px
        self.hits += 1
        self._frames += self.misses + 1
        self.misses = 0
        edge_px = view.width_px / 100
        if x0 > edge_px and x1 < view.width_px - edge_px:  # the centre of a fruit cut by the frame lags behind
            slide = slide_px - self._first_slide_px
            terms = slide, self.x_px, slide * slide, slide * self.x_px, self.y_px, x1 - x0, y1 - y0
            self._sums = [total + term for total, term in zip(self._sums, terms, strict=True)]
            self._fitted += 1
            slides, xs, squares, products = self._sums[:4]
            self._spread = squares - slides * slides / self._fitted
            self.gain = (products - slides * xs / self._fitted + _PRIOR_PX**2) / (self._spread + _PRIOR_PX**2)

    def _is_far_from_expected(self, fruit: Fruit, slide_px: float, view: View) -> bool:
        unseen_for_long = abs(slide_px - self.slide_px) > _MEASURED_BASELINE * view.width_px
        return unseen_for_long and abs(fruit.centre[0] - self.expected_x_px(slide_px)) > self.size_px

    def expected_x_px(self, slide_px: float) -> float:
        return self.x_px + self.gain * (slide_px - self.slide_px)

    def is_measured(self, view: View) -> bool:
        """It has been followed far enough for parallax to give its range."""
        return (
            self._fitted >= _CONFIRMING_HITS
            and 12 * self._spread / self._fitted > (_MEASURED_BASELINE * view.width_px) ** 2
        )

    @property
    def is_confirmed(self) -> bool:
        return self.hits >= _CONFIRMING_HITS and self.hits >= _LEAST_HIT_RATE * self._frames

    def range_m(self, view: View) -> float:
        return view.distance_m / max(self.gain, 0.05) if self.is_measured(view) else view.distance_m

    def position(self, view: View) -> Position:
        """Meaningful only where the slide comes from the odometer."""
        if self._fitted:
            slide, x, _, _, y, width, tall = (total / self._fitted for total in self._sums)
            slide += self._first_slide_px
        else:
            slide, x, y, width, tall = self.slide_px, self.x_px, self.y_px, self.size_px, self.size_px
        range_m = self.range_m(view)
        pixel_m = range_m / view.focal_px
        along_m = view.ahead * ((x - view.width_px / 2) * pixel_m - slide * view.pixel_m)
        return Position(
            along_m, view.height_m(y, range_m), range_m, width * pixel_m, tall * pixel_m, self.is_measured(view)
        )
