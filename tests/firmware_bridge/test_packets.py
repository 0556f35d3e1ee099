"""The byte vectors, and fuzzing, against both decoders."""

import json
import random
import subprocess
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.messages import Heartbeat, encode, message_in
from firmware_bridge.packets import MAX_PAYLOAD_BYTES, Packet, PacketDecoder, wire_bytes
from firmware_bridge.simulated.controller import Inputs
from firmware_bridge.simulated.line import Line
from tests.support.controllers import HERE, AvrController, Twins, compile_with_core
from tests.support.needs import ROOT
from tests.support.sprayer import Sprayer

VECTORS = json.loads((ROOT / "firmware_bridge" / "vectors.json").read_text())
WIRE = {vector["name"]: bytes.fromhex(vector["wire"]) for vector in VECTORS["packets"]}
packets = st.builds(
    Packet, st.integers(0, 255), st.integers(0, 65535), st.integers(0, 65535), st.binary(max_size=MAX_PAYLOAD_BYTES)
)


def plain(message):
    """Without the fields that only JSON Lines carries."""

    def on_the_wire(pairs):
        return {name: value for name, value in pairs if name not in ("class_name", "own_coverage")}

    return json.loads(json.dumps(asdict(message, dict_factory=on_the_wire)))


def statuses(data):
    return [message_in(packet) for packet in PacketDecoder().feed(data) if packet.kind == 0x82]


@pytest.mark.parametrize("vector", VECTORS["packets"], ids=WIRE)
def test_vectors_decode_and_encode(vector):
    [packet] = PacketDecoder().feed(WIRE[vector["name"]])
    assert packet == Packet(vector["kind"], vector["session"], vector["sequence"], bytes.fromhex(vector["payload"]))
    message = message_in(packet)
    assert (type(message).__name__, plain(message)) == (vector["message"], vector["fields"])
    assert encode(message, packet.session, packet.sequence) == WIRE[vector["name"]]


def test_both_controllers_hold_the_vectors_conversation():
    controller, results = Twins(valve_count=12), []
    for turn in VECTORS["conversation"]:
        results += controller.receive(b"".join(WIRE[name] for name in turn["receive"]))
        assert controller.step(turn["step_at_ms"], Inputs(arm=turn["arm"])) == WIRE[turn["reply"]]
        assert controller.pins == turn["pins"]
    results += controller.receive(WIRE["result of the third camera"])
    assert [plain(result) for result in results] == [
        v["fields"] for v in VECTORS["packets"] if v["message"] == "Result"
    ]


def test_the_avr_binary_reads_the_vectors():
    board, sent = AvrController(), b""
    board.step(0, Inputs())
    board.receive(WIRE["hello"])
    for turn in range(150):
        if turn == 10:
            board.receive(b"".join([*WIRE.values()][1:7] + [bytes.fromhex(v["wire"]) for v in VECTORS["damaged"]]))
        sent += board.step(turn, Inputs())
    last = statuses(sent)[-1]
    assert WIRE["welcome"] in sent
    assert (last.last_frame, last.damaged, last.lost, last.refused) == (10, len(VECTORS["damaged"]), 0, 0)


@given(st.lists(packets, max_size=4), st.binary(), st.integers(1, 300))
def test_packets_survive_noise_before_them_and_any_slicing(sent, noise, slice_bytes):
    stream, decoder = noise + b"".join(packet.encode() for packet in sent), PacketDecoder()
    assert [p for at in range(0, len(stream), slice_bytes) for p in decoder.feed(stream[at : at + slice_bytes])] == sent
    assert all(len(packet.encode()) <= wire_bytes(len(packet.payload)) for packet in sent)


def test_a_damaged_packet_only_moves_the_damage_counter():
    chance = random.Random(0)
    harmed, unharmed = (Sprayer(Twins).start() for _ in range(2))
    while not harmed.is_between_packets():
        harmed.step(), unharmed.step()
    disarm = encode(Heartbeat(armed=0), PacketDecoder().feed(bytes(harmed.sent))[0].session, 9000)
    for _ in range(3000):
        wire = bytearray(chance.choice([disarm, WIRE["hello"]]))
        at = chance.randrange(1, len(wire) - 1)
        if chance.random() < 0.5:
            wire[at] ^= chance.randrange(1, 256)
        else:
            del wire[at]
        harmed.controller.receive(bytes(wire))
    for sprayer in (harmed, unharmed):
        sprayer.run(50)
    assert harmed.history == unharmed.history and harmed.pins
    assert harmed.session.status.damaged >= 3000
    assert plain(harmed.session.status) | {"damaged": 0} == plain(unharmed.session.status)
    harmed.controller.receive(disarm)
    assert not harmed.run(1).pins


def test_wild_packets_get_the_same_answers_from_both_controllers():
    chance, twins, answered = random.Random(1), Twins(), 0
    for turn in range(20_000):
        [packet] = PacketDecoder().feed(chance.choice([*WIRE.values()]))
        payload = bytearray(packet.payload)
        for _ in range(chance.randrange(3)):
            payload[chance.randrange(len(payload))] = chance.choice([0, 1, 127, 128, 255])
        payload = bytes(payload[: chance.choice([None, None, None, chance.randrange(len(payload))])])
        wire = Packet(packet.kind, 1 + turn // 500, turn & 0xFFFF, payload).encode()
        twins.receive(wire + chance.randbytes(chance.choice([0, 0, 0, 9, 1500])))
        inputs = Inputs(
            chance.random() < 0.6, chance.random() < 0.1, True, chance.randint(-3, 9), chance.randint(-32768, 32767)
        )
        answered += bool(twins.step(turn % 500 * 7, inputs))
    assert answered > 5000


def test_the_c_core_survives_fuzzing_under_sanitizers(tmp_path):
    flags = "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
    open_steps = subprocess.check_output([compile_with_core(HERE / "fuzz_core.c", tmp_path / "fuzz", *flags)])
    assert int(open_steps) > 500


def test_the_simulated_line_carries_384_bytes_in_a_thirtieth_of_a_second():
    line = Line(115_200)
    line.write(bytes(1000), 0)
    assert len(line.read(10**9 // 30)) == 384
