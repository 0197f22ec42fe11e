import numpy as np
import pytest

import iriskit


@pytest.mark.parametrize("clear", range(3))
@pytest.mark.parametrize("others", [0, 255])
def test_the_channel_that_shows_the_eye_is_read(eye, clear, others):
    picture = np.full((*eye(1).image.shape, 3), others, np.uint8)
    picture[..., clear] = eye(1).image
    assert np.array_equal(iriskit.read_image(picture), eye(1).image)


def test_red_is_read_where_the_channels_show_about_as_much(eye):
    grey = eye(1).image
    assert np.array_equal(iriskit.read_image(np.dstack([grey, 255 - grey, grey[::-1]])), grey)


def test_a_round_black_field_is_not_taken_for_the_iris(eye):
    close = eye(1, 0, (400, 300), x=200, y=150, radius=120, openness=1, lashes=0)
    framed = close.image * iriskit.Ellipse(200, 150, 145, 145).disc(close.image.shape)
    assert iriskit.segment(framed.astype(np.uint8)).iris_boundary.radius == pytest.approx(close.iris.radius, abs=4)
