import pytest

from tests.support.filming import IN_THE_HAND, film, walk_m
from tests.support.pictures import write_video


@pytest.fixture(scope="session")
def filmed(tmp_path_factory, scene, view):
    """Makes a video of a walk at 1.5 m/s, from each of the places to the next."""

    def write(name, turning_points_m, fps=15):
        path = tmp_path_factory.mktemp("walk") / name
        write_video(path, film(scene, view, walk_m(turning_points_m, 1.5, fps), fps, IN_THE_HAND), fps)
        return path

    return write


@pytest.fixture(scope="session")
def once(filmed):
    return filmed("once.avi", [1, 8.5])
