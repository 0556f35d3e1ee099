"""Gives every metre that each nozzle passes its one reason."""

from collections import deque
from collections.abc import Sequence

from edge.reports import MISSED, NozzleTotals, Reason, SprayTotals
from edge.rig.settings import Nozzle
from edge.spray import spans
from edge.spray.cells import CellTrail
from edge.spray.lane import Verdicts
from edge.spray.spans import Span
from firmware_bridge.flow import FlowTimes

_DOUBT_MEMORY_M = 6.0
_ALARMING_DOUBT_M = 0.6


class Account:
    """One nozzle's."""

    def __init__(self, dry_run: bool) -> None:
        self._dry_run = dry_run
        self.metres = dict.fromkeys(Reason, 0.0)
        self.trail = CellTrail()
        self.planned_m = 0.0
        self._judged_m = 0.0
        self._doubts: deque[tuple[float, float]] = deque()  # at how many judged metres, and how long
        self.is_in_doubt = False
        """Doubtful ground has added up lately."""

    def book(self, reason: Reason, length_m: float) -> None:
        if length_m:
            self.metres[reason] += length_m
            self.trail.add(reason, length_m)

    def book_by_plan(self, piece: Span, verdicts: Verdicts, unseen: Reason) -> None:
        """A piece of row that was passed while the plan with these verdicts was in force."""
        wet_m, rest = _take([piece], verdicts.windows)
        self.planned_m += wet_m
        self.book(Reason.DISARMED if self._dry_run else Reason.SPRAYED, wet_m)
        doubtful_m = self._book_dry(rest, verdicts, unseen) if rest else 0
        self._watch_doubt(piece[1] - piece[0], doubtful_m)

    def _book_dry(self, pieces: list[Span], verdicts: Verdicts, unseen: Reason) -> float:
        """Returns how much of them is doubtful."""
        kept_clear_m, rest = _take(pieces, verdicts.kept_clear)
        doubtful_m, rest = _take(rest, verdicts.doubtful)
        hurried_m, rest = _take(rest, verdicts.hurried)
        bare_m, rest = _take(rest, verdicts.seen)
        self.book(Reason.KEPT_CLEAR, kept_clear_m)
        self.book(Reason.DOUBTFUL, doubtful_m)
        self.book(Reason.TOO_FAST, hurried_m)
        self.book(Reason.NO_TARGET, bare_m)
        self.book(unseen, spans.length_m(rest))
        return doubtful_m

    def _watch_doubt(self, length_m: float, doubtful_m: float) -> None:
        self._judged_m += length_m
        if doubtful_m:
            self._doubts.append((self._judged_m, doubtful_m))
        while self._doubts and self._doubts[0][0] < self._judged_m - _DOUBT_MEMORY_M:
            self._doubts.popleft()
        if doubtful_m or self.is_in_doubt:
            lately_m = sum(length for _, length in self._doubts)
            self.is_in_doubt = lately_m > (_ALARMING_DOUBT_M / 3 if self.is_in_doubt else _ALARMING_DOUBT_M)


def _take(pieces: list[Span], kind: list[Span]) -> tuple[float, list[Span]]:
    """How much of the pieces is of that kind, and what is left of them."""
    taken = spans.shared(pieces, kind) if pieces and kind else []
    if not taken:
        return 0.0, pieces
    return spans.length_m(taken), [] if taken == pieces else spans.without(pieces, taken)


def _nozzle_totals(number: int, nozzle: Nozzle, account: Account, open_s: float) -> NozzleTotals:
    return NozzleTotals(
        nozzle=number + 1,
        metres={reason.value: round(length_m, 3) for reason, length_m in account.metres.items()},
        planned_m=round(account.planned_m, 3),
        open_s=round(open_s, 3),
        litres=round(nozzle.flow_l_min * open_s / 60, 5) if nozzle.flow_l_min else None,
    )


def spray_totals(
    accounts: Sequence[Account], settings: Sequence[Nozzle], sprayed_m: float, flow: FlowTimes
) -> SprayTotals:
    def mean_m(*reasons: Reason) -> float:
        return sum(account.metres[reason] for account in accounts for reason in reasons) / len(accounts)

    planned_m = sum(account.planned_m for account in accounts) / len(accounts)
    due_m = planned_m + mean_m(Reason.NO_TARGET, Reason.DOUBTFUL, Reason.KEPT_CLEAR, *MISSED)
    nozzles = [
        _nozzle_totals(number, settings[number], account, flow.seconds[number])
        for number, account in enumerate(accounts)
    ]
    litres = [nozzle.litres for nozzle in nozzles if nozzle.litres is not None]
    return SprayTotals(
        travelled_m=round(mean_m(*Reason), 3),
        planned_m=round(planned_m, 3),
        sprayed_m=round(sprayed_m, 3) + 0.0,
        missed_m=round(mean_m(*MISSED), 3),
        doubtful_m=round(mean_m(Reason.DOUBTFUL), 3),
        kept_clear_m=round(mean_m(Reason.KEPT_CLEAR), 3),
        share_saved=round(mean_m(Reason.NO_TARGET) / due_m, 3) if due_m > 1e-3 else 0.0,
        litres=round(sum(litres), 5) if len(litres) == len(nozzles) else None,
        flow_measured=flow.is_measured,
        nozzles=tuple(nozzles),
    )
