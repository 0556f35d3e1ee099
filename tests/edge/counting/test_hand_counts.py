import pytest
from scipy.stats import t

from edge.counting.hand_counts import student_t


def test_students_t_is_scipys():
    freedoms = range(1, 200)
    assert [student_t(freedom) for freedom in freedoms] == pytest.approx(t.ppf(0.975, freedoms), abs=0.003)
