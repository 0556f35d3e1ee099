"""A few seeds of the runs that `make test-wifi` makes 500 of."""

import json

import pytest

from tests.support.bad_wifi.parts import node_phones
from tests.support.bad_wifi.run import Run


@pytest.fixture(scope="module")
def phones():
    with node_phones() as phones:
        yield phones


@pytest.mark.parametrize("seed", range(6))
def test_nothing_is_lost_applied_twice_or_wrongly_ticked(phones, tmp_path, seed):
    counts = Run(seed, tmp_path, phones).play()
    assert counts["strokes"] and counts["saved"]


def without_change_id(request):
    return request | {"headers": {"X-Token": request["headers"]["X-Token"]}}


def without_stroke_id(request):
    if request["url"] != "api/stroke":
        return request
    fields = json.loads(request["body"])
    del fields["id"]
    return request | {"body": json.dumps(fields)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tamper", "words"), [(without_change_id, "twice|undid"), (without_stroke_id, "applied again|still there")]
)
def test_the_runs_notice_requests_that_are_not_safe_to_repeat(phones, tmp_path_factory, tamper, words):
    with pytest.raises(AssertionError, match=words):
        for seed in range(30):
            Run(seed, tmp_path_factory.mktemp("run"), phones, tamper).play()
