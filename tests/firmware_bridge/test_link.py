"""The link on real ptys."""

import json
import os
import time
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.json_lines import JsonLines, JsonLinesDecoder
from firmware_bridge.link import Link, LinkError
from firmware_bridge.messages import Hello, Result, Status, Target
from firmware_bridge.packets import PacketDecoder
from firmware_bridge.port import Port
from firmware_bridge.session import Session
from firmware_bridge.simulated.controller import Controller, Inputs
from firmware_bridge.simulated.line import Line
from firmware_bridge.travel import TravelLog
from tests.support.wires import Board, drain, eventually


def result(frame, fruit=3):
    targets = tuple(Target(n, (n, 10, n + 30, 40), 99 - n % 99) for n in range(fruit))
    return Result(frame, 5, (400, 300), (9000, 1000, 0, 0), fruit, targets)


def binary_link(path):
    return Link(Port(str(path), 115_200), Session(Hello(), 115_200)).serviced()


@pytest.mark.parametrize(("dialect", "least_targets"), [("binary", 24), ("jsonl", 4)])
def test_a_crowded_frame_sends_its_best_targets_and_builds_no_backlog(pty, dialect, least_targets):
    far, path = pty
    os.set_blocking(far, False)
    now_ns, received = 0, []
    link = Link(Port(path, 115_200), Session(Hello(), 115_200) if dialect == "binary" else JsonLines(), lambda: now_ns)
    line, controller, lines = Line(115_200), Controller(), JsonLinesDecoder()
    for now_ms in range(5100):
        now_ns = now_ms * 10**6
        link.service()
        if now_ms * 30 % 1000 < 30 and 60 < now_ms < 5000:
            link.offer(result(now_ms, fruit=200))
        line.write(drain(far, 0), now_ns)
        data = line.read(now_ns)
        received += [(r.found, [t.id for t in r.targets]) for r in controller.receive(data)]
        received += [(r["found"], [t["id"] for t in r["fruit"]]) for r in lines.feed(data)]
        os.write(far, controller.step(now_ms, Inputs()))
    link.port.close()
    assert len(received) == 148
    assert all(found == 200 and len(ids) >= least_targets and ids == [*range(len(ids))] for found, ids in received)
    assert line.longest_backlog_bytes < 1.2 * 384
    assert link.counts.targets_left_out == sum(200 - len(ids) for _, ids in received)


def test_files_lose_no_frame_to_boot_noise_or_a_reboot(tmp_path):
    board = Board(tmp_path / "port").plug(boot_noise_s=2)
    try:
        with binary_link(board.path) as link:
            for frame in range(30):
                if frame == 15:
                    board.controller = Controller()
                link.deliver(result(frame))
            assert link.session.handshakes >= 2
    finally:
        board.unplug()
    assert list(dict.fromkeys(r.frame for r in board.results)) == [*range(30)]


def test_unplugging_costs_only_what_was_sent_meanwhile(tmp_path):
    with Board(tmp_path / "port") as board, binary_link(board.path) as link:
        link.deliver(result(0))
        link.port.write(b"\x09half a pac")
        board.unplug()
        eventually(lambda: link.port.problem)
        for frame in range(1, 100):
            link.offer(result(frame))
        board.plug()
        link.deliver(result(100))
        assert {r.frame for r in board.results} == {0, 100}
        assert link.counts.results_skipped == 99


def test_a_port_that_nobody_reads_never_blocks_or_cuts_a_line(pty):
    far, path = pty
    now_ns = 0
    link = Link(Port(path, 115_200), JsonLines(), lambda: now_ns)
    for frame in range(1000):
        now_ns += 33_000_000
        link.service()
        link.offer(result(frame))
    assert link.counts.results_skipped > 500 and "nothing reads" in link.problem
    data = drain(far, 0.05)
    link.service()
    frames = [json.loads(line)["frame"] for line in (data + drain(far, 0.05)).splitlines()]
    # The kernel may find more room late, so some frames can be skipped before the last one that fits.
    assert frames == sorted(set(frames)) and len(frames) == link.counts.results_sent > 10
    link.port.close()


@pytest.mark.parametrize(("port", "words"), [("pty", "no answer"), ("/dev/no-such-port", "does not exist")])
def test_waiting_for_the_line_is_bounded_and_names_the_cause(pty, port, words):
    with binary_link(pty[1] if port == "pty" else port) as link, pytest.raises(LinkError, match=words):
        link.deliver(result(0), patience_s=0.3)


def test_a_port_in_use_is_named(pty):
    with binary_link(pty[1]), binary_link(pty[1]) as second:
        assert "in use" in second.problem


def test_closing_disarms(pty):
    session = Session(Hello(), 115_200)
    session.armed = True
    controller, start = Controller(), time.monotonic()
    with Link(Port(pty[1], 115_200), session).serviced():
        while not session.status:
            controller.receive(drain(pty[0], 0.005))
            os.write(pty[0], controller.step(int((time.monotonic() - start) * 1000), Inputs()))
    last = PacketDecoder().feed(drain(pty[0]))[-1]
    assert (last.kind, last.payload[0]) == (2, 0)


@given(st.binary(), st.integers(1, 50))
def test_json_lines_are_found_after_any_noise(noise, slice_bytes):
    stream, decoder = noise + JsonLines().encode_result(result(4)), JsonLinesDecoder()
    frames = [f for at in range(0, len(stream), slice_bytes) for f in decoder.feed(stream[at : at + slice_bytes])]
    assert [(f["frame"], f["fruit"][1]) for f in frames] == [(4, {"id": 1, "box": [1, 10, 31, 40], "confidence": 0.98})]


@pytest.mark.parametrize("clock_rate", [0.995, 1.005])
def test_the_odometer_is_read_at_a_host_moment_through_drift_delay_and_wrapping(clock_rate):
    log, blank = TravelLog(), Status(*[0] * 10)
    for count in range(500):
        true_ms = count * 20 / clock_rate
        odometer_mm = (round(2 * true_ms) - 5000) % 2**32 - 2**31
        status = replace(blank, clock_ms=(count * 20 - 4000) % 2**32, odometer_mm=odometer_mm, speed_mm_s=2000)
        log.add(status, round((true_ms + count % 5 * 4) * 1e6))
    start_m = 2**31 / 1000 - 5
    assert log.at(round((true_ms - 85) * 1e6)).odometer_m - start_m == pytest.approx(
        2 * (true_ms - 85) / 1000, abs=0.004
    )
    assert log.at(round((true_ms + 500) * 1e6)) is None
