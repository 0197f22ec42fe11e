import pickle

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

import iriskit
from iriskit import Ellipse
from iriskit.core.geometry import Window, pixel_grid
from iriskit.evaluation.segmentation import iou
from iriskit.segmentation.boundaries import fit_boundaries
from iriskit.segmentation.compact import CROP_RADIUS, EYE_CROP, IRIS_CROP, CompactSegmenter
from iriskit.support.runtime import SHIPPED_MODELS, Network
from iriskit.synthesis.conditions import CONDITIONS, SEVERITIES


def gap(first, second):
    angles = np.linspace(0, 6, 12)
    return np.abs(first.points(angles) - second.points(angles)).max()


@pytest.mark.parametrize("identity", range(3))
def test_the_network_finds_every_class(eye, identity):
    found, truth = iriskit.segment(eye(identity).image), eye(identity).segmentation()
    for name, least in {
        "eyeball": 0.93,
        "iris": 0.94,
        "pupil": 0.94,
        "eyelashes": 0.4,
        "usable": 0.9,
    }.items():
        assert iou(getattr(found, name), getattr(truth, name)) > least, name
    assert gap(found.pupil_boundary, truth.pupil_boundary) < 1.5
    assert gap(found.iris_boundary, truth.iris_boundary) < 0.05 * truth.iris_boundary.radius  # its top is hidden
    assert not (found.iris & (found.pupil | ~found.eyeball)).any()
    assert np.array_equal(found.usable, found.probability("usable") > 0.5)


def test_a_ready_segmentation_gives_the_same_template(eye, template):
    found = iriskit.segment(eye(1).image)
    assert iriskit.encode(eye(1).image, segmenter=found) == template(1)
    assert found.eyeball.any()
    assert iriskit.encode(eye(1).image, segmenter=found) == template(1)


def test_the_wide_crop_is_labelled_once_and_only_for_the_masks_beyond_the_iris(eye, monkeypatch):
    shapes, label = [], CompactSegmenter._label
    monkeypatch.setattr(CompactSegmenter, "_label", lambda *given: shapes.append(given[2].shape) or label(*given))
    frame = eye(1).image.copy()
    found = iriskit.segment(frame)
    iriskit.encode_and_assess(frame, segmenter=found)
    assert found.usable.any() and found.pupil.any() and EYE_CROP not in shapes
    frame[:] = 0  # a camera reuses its buffer
    copied = pickle.loads(pickle.dumps(found))
    assert iou(found.eyeball, eye(1).segmentation().eyeball) > 0.93
    assert np.array_equal(copied.eyelashes, found.eyelashes)
    assert shapes.count(EYE_CROP) == 1


@pytest.mark.parametrize(("identity", "zoom"), [(4, 0.7), (11, 0.7)])
def test_a_small_eye_in_a_12_megapixel_frame_has_its_true_size(eye, identity, zoom):
    """The coarsest look guesses these at over twice their size, and the crop settles there."""
    small = cv2.resize(eye(identity).image, None, fx=zoom, fy=zoom)
    frame, top, left = np.full((3000, 4000), 170, np.uint8), 700 + 90 * identity, 1100 + 130 * identity
    frame[top : top + len(small), left : left + small.shape[1]] = small
    assert iriskit.segment(frame).iris_boundary.radius == pytest.approx(zoom * eye(identity).iris.radius, rel=0.04)


def test_a_crop_that_never_settles_is_refused(eye, monkeypatch):
    label = CompactSegmenter._label
    # Each crop shows the same clear iris, a fifth of its radius off centre.
    fixed = Window.around(
        eye(1).iris.centre + np.array([0.2 * eye(1).iris.radius, 0]), eye(1).iris.radius / CROP_RADIUS, IRIS_CROP
    )
    monkeypatch.setattr(CompactSegmenter, "_label", lambda self, image, _: label(self, image, fixed))
    with pytest.raises(iriskit.NoIrisError):
        iriskit.segment(eye(1).image)


@pytest.mark.parametrize("condition", CONDITIONS)
def test_hard_conditions_still_match(eye, template, condition):
    changed = CONDITIONS[condition](eye(1), SEVERITIES["moderate"], np.random.default_rng(0))
    assert iriskit.compare(changed.image, template(1, 1)).match


def test_two_eyes_are_named(eye):
    with pytest.raises(iriskit.MultipleEyesError, match="two eyes"):
        iriskit.segment(np.hstack([eye(1).image, eye(2).image]))


def test_hough_finds_the_circles(eye, template):
    found = iriskit.segment(eye(1).image, "hough")
    assert iou(found.iris, eye(1).segmentation().iris) > 0.8
    assert iriskit.compare(iriskit.encode(eye(1).image, segmenter="hough"), template(1, 1)).match


@given(st.floats(0.92, 1), st.floats(0, 180), st.floats(0.25, 0.6), st.floats(0.45, 1.1))
def test_ellipses_are_recovered_from_under_the_lids(roundness, angle, dilation, lid):
    iris, pupil = (
        Ellipse(150, 120, 100, 100 * roundness, angle),
        Ellipse(153, 118, 100 * dilation, 100 * dilation),
    )
    x, y = pixel_grid((240, 300))
    mask = (iris.reach(x, y) < 1) & (pupil.reach(x, y) > 1) & (y > 120 - 100 * lid + (x - 150) ** 2 / 900) & (y < 208)
    fitted_pupil, fitted_iris = fit_boundaries(mask)
    assert gap(fitted_pupil, pupil) < 1.5
    assert gap(fitted_iris, iris) < 4


@given(st.floats(10, 40), st.floats(10, 40), st.floats(-90, 90))
def test_moments_recover_an_ellipse(a, b, angle):
    ellipse = Ellipse(50.3, 47.6, a, b, angle)
    assert gap(Ellipse.from_disc(ellipse.disc((100, 100)).astype(np.float32)), ellipse) < 0.1


def constant_network(path, maps, channels=3):
    """A network that follows the model card's contract and always gives `maps`."""
    value = onnx.numpy_helper.from_array(np.float32(maps)[None])
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Constant", [], ["maps"], value=value)],
        "constant",
        [onnx.helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, ["n", channels, 480, 640])],
        [onnx.helper.make_tensor_value_info("maps", onnx.TensorProto.FLOAT, None)],
    )
    onnx.save(onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 18)]), path)
    return path


@pytest.mark.parametrize("classes", [("eyeball", "iris", "pupil", "eyelashes"), ("iris",)])
def test_outside_networks_work(eye, template, tmp_path, classes):
    truth = eye(1).segmentation()
    path = constant_network(tmp_path / "net.onnx", [truth.probability(name) for name in classes])
    found = iriskit.segment(eye(1).image, path)
    assert all(np.array_equal(getattr(found, name), getattr(truth, name)) for name in classes)
    assert iriskit.compare(iriskit.encode(eye(1).image, segmenter=path), template(1, 1)).match


@pytest.mark.parametrize(
    ("maps", "channels", "cause"),
    [
        (np.zeros((2, 9, 9)), 3, "gives"),
        (np.full((4, 9, 9), 7), 3, "sigmoid"),
        (np.zeros((4, 9, 9)), 1, "takes"),
    ],
)
def test_networks_outside_the_contract_are_refused(eye, tmp_path, maps, channels, cause):
    with pytest.raises(iriskit.ModelError, match=rf"net\.onnx: .*{cause}"):
        iriskit.segment(eye(1).image, constant_network(tmp_path / "net.onnx", maps, channels))


@pytest.mark.skipif("CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="CUDA is here")
def test_a_missing_gpu_is_a_clear_error(eye):
    with pytest.raises(iriskit.ModelError, match="onnxruntime-gpu"):
        iriskit.segment(eye(1).image, device="cuda")


def test_a_failed_run_is_not_retried_on_another_device(monkeypatch):
    from onnxruntime.capi.onnxruntime_pybind11_state import EPFail

    def fail(*_):
        raise EPFail("the device was lost")

    network = Network((SHIPPED_MODELS / "segmenter/locator.onnx").read_bytes())
    monkeypatch.setattr(network._session()._sess.__class__, "run", fail)
    monkeypatch.setattr(network._session(), "set_providers", lambda *_: pytest.fail("fell back"))
    with pytest.raises(iriskit.ModelError, match="device was lost"):
        network(np.zeros((1, 1, 32, 32)))
