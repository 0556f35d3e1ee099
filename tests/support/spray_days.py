"""Logs of a day of spraying, from the real accounts and log format. Nothing is segmented, so they come fast."""

import math
import random
from dataclasses import dataclass, field

from edge.logs import records
from edge.logs.job import Job
from edge.logs.recorder import about_run
from edge.logs.segments import Series
from edge.outputs import Health, RunStart
from edge.reports import Reason, Totals
from edge.simulator.drive import demo_rig
from edge.spray.accounts import Account, spray_totals
from firmware_bridge.flow import FlowTimes

NOON_NS = 1_780_315_200 * 10**9  # 1 June 2026, UTC
JOB = Job(block="North 3", product="Captan 80 WG", rate="1.9 kg/ha", operator="AB", entered=NOON_NS // 10**9)
SPEED_M_S, STEP_M, DUTY = 1.5, 0.1, 0.3
_M_A_DEGREE = 111_132, 78_847  # at 45° north


@dataclass
class Day:
    """Drive it with `straight` and `turn`. Trees are 2 m wide with gaps of 1 m."""

    folder: object
    rig: object = field(default_factory=lambda: demo_rig("canopy"))
    now_ns: int = NOON_NS
    job: Job = JOB
    gps_noise_m: float | None = 0.0
    name: str = "run-000001-abcdef"
    on_second: object = lambda day: None

    def __post_init__(self):
        self.about = about_run(self.rig, [], RunStart(), simulated=False)
        del self.about["classes"]
        self.results = Series(self.folder / self.name, "results", self.about)
        self.accounts = [Account(dry_run=False) for _ in self.rig.nozzle]
        self.open_s = [0.0 for _ in self.rig.nozzle]
        self.place, self.heading, self.driven_m, self.headlands = 0j, 1j, 0.0, 0
        self._chance, self._next_ns = random.Random(0), self.now_ns

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._health()
        self.results.close()

    def straight(self, length_m, reason=None, nozzles=None, backwards=False):
        for _ in range(round(length_m / STEP_M)):
            self._step(reason, nozzles, -1 if backwards else 1)

    def turn(self, degrees, radius_m=1.75, paused=False):
        if paused:
            self.headlands += 1
            self._health()
        steps = round(abs(math.radians(degrees)) * radius_m / STEP_M)
        for _ in range(steps):
            self.heading *= 1j ** (degrees / 90 / steps)
            self._step(Reason.PAUSED if paused else Reason.NO_TARGET, None, 1)

    def fault(self, kind, message):
        self.results.add(records.FAULT, {"kind": kind, "message": message}, self.now_ns)

    def _step(self, reason, nozzles, direction):
        if self.now_ns >= self._next_ns:
            self.on_second(self)
            self._health()
            self._next_ns += 10**9
        usual = Reason.SPRAYED if (self.driven_m + STEP_M / 2) % 3 < 2 else Reason.NO_TARGET
        for number, account in enumerate(self.accounts):
            own = reason if reason and (nozzles is None or number + 1 in nozzles) else usual
            account.book(own, STEP_M)
            self.open_s[number] += DUTY * STEP_M / SPEED_M_S * (own == Reason.SPRAYED)
        self.driven_m += STEP_M
        self.place += direction * STEP_M * self.heading
        self.now_ns += round(STEP_M / SPEED_M_S * 1e9)

    def _health(self):
        sprayed_m = sum(account.metres[Reason.SPRAYED] for account in self.accounts) / len(self.accounts)
        spray = spray_totals(self.accounts, self.rig.nozzle, sprayed_m, FlowTimes(tuple(self.open_s), True))
        totals = Totals(0, 0, 0, round(3 * self.driven_m), (), spray)
        cells = [account.trail.take() for account in self.accounts]
        fields = records.health_fields(Health(self.now_ns, totals, None, cells, self.headlands))
        self.results.add(records.HEALTH, fields | {"job": self.job.model_dump()}, self.now_ns)
        if self.gps_noise_m is not None:
            place = self.place + complex(*(self._chance.gauss(0, self.gps_noise_m) for _ in range(2)))
            latitude, longitude = 45 + place.imag / _M_A_DEGREE[0], 7 + place.real / _M_A_DEGREE[1]
            self.results.add(records.GPS, records.gps_fields(latitude, longitude, self.now_ns), self.now_ns)
        self.results.flush(to_disk=False)
