"""The time that the host takes over a guard's frames."""

import random

from edge.loop.robot import Robot
from edge.outputs import Step
from edge.simulator.conditions import Conditions


class SimulatedGuardThread:
    def __init__(self, robot: Robot, camera: int, conditions: Conditions) -> None:
        self._robot, self._guard, self._conditions = robot, robot.guards[camera], conditions
        self._is_troubled = conditions.troubled_camera in (None, camera)
        self._chance = random.Random(conditions.seed + 1000 * camera + 1)
        self._at_work: Step | None = None
        self._done_ms = 0

    def step(self, now_ms: int) -> None:
        """Each millisecond."""
        if self._is_troubled and self._conditions.guard_stalls(now_ms / 1000):
            return
        if self._at_work and self._done_ms <= now_ms:
            self._robot.handle_scan(self._guard.scan(self._at_work), self._at_work)
            self._at_work = None
        if self._at_work is None:
            self._at_work = self._guard.take()
            if self._at_work:
                self._done_ms = now_ms + self._chance.randint(*self._conditions.guard_work_ms)
