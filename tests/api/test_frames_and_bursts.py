"""Two-eye frames, bursts and video."""

import itertools
import json

import cv2
import numpy as np
import pytest
from PIL import Image

import iriskit
from iriskit.api.images import write_png
from iriskit.formats.frames import burst_limit
from iriskit.synthesis import conditions


@pytest.fixture
def face(eye):
    """The person's left eye is identity 1."""
    return lambda capture=0: np.hstack(
        [eye(2, capture).image, np.full((480, 200), 150, np.uint8), eye(1, capture).image]
    )


def write_video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 25, frames[0].shape[::-1])
    for frame in frames:
        writer.write(np.dstack([frame] * 3))
    writer.release()
    return path


def write_burst(path, frames):
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest)
    return path


@pytest.mark.parametrize(
    "change", [lambda f: f, lambda f: f[::-1, ::-1], lambda f: cv2.resize(f, None, fx=0.45, fy=0.45)]
)
def test_each_eye_of_a_frame_has_its_side(face, template, change):
    left, right = iriskit.read_eyes(change(face()))
    assert (left.eye, right.eye) == ("left", "right")
    assert iriskit.compare(left.pixels, template(1, 1)) and iriskit.compare(right, template(2, 1))


def test_one_eye_is_never_picked_in_silence(face, eye):
    uneven = np.hstack([eye(2, radius=27, size=(300, 240)).image, eye(1, radius=34, size=(300, 240)).image])
    for small in (cv2.resize(face(), None, fx=0.2, fy=0.2, interpolation=cv2.INTER_AREA), uneven):
        with pytest.raises(iriskit.TooFarError, match="move closer"):
            iriskit.read_eyes(small)
        assert iriskit.assess(small).advice == ("move closer",)
    with pytest.raises(iriskit.MultipleEyesError, match="more than two"):
        iriskit.read_eyes(np.vstack([face(), face(1)]))
    with pytest.raises(iriskit.MultipleEyesError, match="read_eyes"):
        iriskit.encode(face())
    assert [image.eye for image in iriskit.read_eyes(np.vstack([eye(1).image, eye(2).image]))] == [None, None]


def test_a_gallery_takes_a_frame_of_two_eyes(tmp_path, face, eye):
    with iriskit.Gallery(tmp_path / "g") as gallery:
        with pytest.raises(iriskit.IrisError, match="which of the two"):
            gallery.enroll("Ann", np.vstack([eye(1).image, eye(2).image]))
        assert gallery.enroll("Ann", face(), "left").eye == "left"
        assert gallery.enroll("Ann", face()).new_eye
        assert gallery.verify("Ann", eye(1, 1).image, "left") and gallery.verify("Ann", face(1)).right.match
        assert gallery.identify(face(1))[0].subject == "Ann"
    assert iriskit.compare_both_eyes(face(), face(1)).left.match


def test_the_verbs_name_their_outputs_by_side(verb, tmp_path, face, eye):
    write_png(tmp_path / "a.png", face())
    write_png(tmp_path / "one.png", eye(1, 1).image)
    (tmp_path / "b.iso").write_bytes(iriskit.write_record({"left": eye(1, 1).image, "right": eye(2, 1).image}))
    for line in (
        ("encode", "a.png"),
        ("compress", "a.png"),
        ("record", "a.png"),
        ("segment", "a.png"),
        ("decompress", "b.iso"),
    ):
        assert [row["eye"] for row in json.loads(verb(*line, "-o", "out", "--json").stdout)] == ["left", "right"]
    for name in ("a.left.irt", "a.left.irz", "a.left.iso", "b.left.png"):
        assert verb("compare", f"out/{name}", "one.png").exit_code == 0
    assert (tmp_path / "out/a.right.overlay.png").exists()
    assert "left: match" in verb("compare", "a.png", "b.iso").stdout
    with pytest.raises(iriskit.MultipleEyesError, match="which eye"):
        verb("compare", "a.png", "one.png")
    assert [verb("compare", "a.png", "one.png", "--eye", side).exit_code for side in ("L", "right")] == [0, 1]
    verb("record", "a.png", "--cbeff", "-o", "a.xml")
    assert [row["eye"] for row in json.loads(verb("quality", "a.xml", "--json").stdout)] == ["left", "right"]
    assert verb("fuse", "a.png", "a.xml", "--eye", "left", "-o", "fused.irt").exit_code == 0


def test_the_best_frame_is_sharp_and_no_blink(verb, tmp_path, eye):
    closing = [iriskit.read_image(conditions.shut(eye(1), share)) for share in (0.5, 1)]
    frames = [eye(1, defocus=8).image, *closing, eye(1).image, eye(1, defocus=4).image]
    burst, video = write_burst(tmp_path / "burst.tif", frames), write_video(tmp_path / "eye.avi", frames)
    for source in (frames, iter(frames), np.stack(frames), burst, video, video.read_bytes()):
        assert [best.frame for best in iriskit.best_captures(source)] == [3]
    assert [row["frame"] for row in json.loads(verb("quality", burst, "--json").stdout)] == [0, 1, 2, 3, 4]
    assert [row["frame"] for row in json.loads(verb("quality", burst, "--best", 1, "--json").stdout)] == [3]
    assert iriskit.compare(burst, frames[3]).raw_distance < 0.05
    captured = verb("capture", video)
    assert "out of focus" in captured.stderr and iriskit.compare(tmp_path / "captured/eye.png", eye(1, 1).image)
    with pytest.raises(iriskit.NoIrisError, match="none of its 2 frames"):
        iriskit.best_captures([closing[1]] * 2)
    with pytest.raises(iriskit.ImageError, match="damaged"):
        iriskit.best_captures(video.read_bytes()[:300])
    limit = burst_limit.set(3 * frames[0].size)
    with pytest.raises(iriskit.ImageError, match="limit"):
        iriskit.best_captures(burst)
    burst_limit.reset(limit)


def test_an_endless_stream_ends_once_both_eyes_are_good(face):
    reused = face().copy()
    best = iriskit.best_captures(itertools.repeat(reused), count=2, good_enough=50)
    assert [image.eye for image in best] == ["left", "left", "right", "right"]


def test_a_burst_is_fused_unless_the_person_changes(tmp_path, eye):
    own = [eye(1, capture).image for capture in range(3)]
    with iriskit.Gallery(tmp_path / "g") as gallery:
        for mixed in ([*own, eye(2).image], own * 11 + [eye(2).image] * 2):
            with pytest.raises(iriskit.WrongEyeError, match="person changes"):
                gallery.enroll("Ann", mixed)
        burst = write_burst(tmp_path / "burst.tif", own)
        assert [len(gallery.enroll("Ann", burst).captures) for _ in range(2)] == [1, 1] and gallery.load() == 1
        # Only a fusion keeps just the bits on which all of the frames agree.
        assert all(gallery.verify("Ann", frame).raw_distance < 0.01 for frame in own)
        assert gallery.identify(own)[0].subject == "Ann"
