import json
import shutil
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
from made_up import attack

import iriskit
from iriskit.api.images import write_png
from iriskit.datasets.captures import load_captures
from iriskit.support.runtime import SHIPPED_MODELS, Network
from iriskit.training import ordinal

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="needs the [train] extra")


def test_the_programme_prefers_complementary_units_to_copies_of_the_best():
    rng = np.random.default_rng(0)
    genuine, impostor = rng.normal(0.5, 0.05, (2, 300, 150))
    genuine[:, :3] -= 0.2
    genuine[:, 0] -= 0.01
    for distances in (genuine, impostor):
        distances[:, 3:120] = distances[:, :1] + 0.001
    assert set(ordinal.select_units(ordinal.UnitDistances(genuine, impostor), 3)) == {0, 1, 2}


def test_ordinal_selection_gives_a_working_encoder(manifest, eye, monkeypatch):
    monkeypatch.setattr(ordinal, "_PAIRS", 60)
    encoder = ordinal.train_ordinal([load_captures(manifest)], units=16)
    assert len(ordinal.POOL) >= 10_000
    assert len(encoder.parameters["units"]) <= 16
    same, other = (iriskit.compare(eye(101).image, eye(i, 1).image, encoder=encoder) for i in (101, 102))
    assert same.distance < other.distance
    assert ordinal.units_picture(encoder.parameters["units"]).shape[2] == 3


def test_too_few_eyes_says_how_many_are_needed(small_manifest):
    with pytest.raises(iriskit.DataSetError, match="needs 8 eyes"):
        ordinal.train_ordinal([load_captures(small_manifest)])


@needs_torch
@pytest.mark.parametrize(("start", "rendered"), [("open", 0), ("learned-1", 8)])
@pytest.mark.usefixtures("few_steps")
def test_fine_tuning_makes_a_new_working_encoder(manifest, eye, template, tmp_path, start, rendered):
    from iriskit.training.encoder.train import train_encoder

    train_encoder([load_captures(manifest)], tmp_path / "tuned.json", start=start, rendered=rendered, minutes=0.001)
    assert iriskit.compare(eye(101).image, eye(101, 1).image, encoder=tmp_path / "tuned.json").match
    assert iriskit.load_encoder(tmp_path / "tuned.json").scheme.identity != template(1).encoder
    assert [path.name for path in tmp_path.iterdir()] == ["tuned.json"]
    terms = iriskit.load_encoder(tmp_path / "tuned.json").terms
    assert terms == ("those of your own data" if start == "open" else "research only")


@needs_torch
@pytest.mark.usefixtures("few_steps")
def test_the_open_recipe_resumes_and_loads_no_shipped_model(tmp_path, eye, monkeypatch):
    from iriskit.support import runtime
    from iriskit.training import open_set

    shutil.copytree(SHIPPED_MODELS / "open", folder := tmp_path / "mine")
    (folder / "segmenter/roll.onnx").unlink()
    (folder / "attacks.onnx").unlink()
    loaded = runtime._loaded

    def own_only(load, path, *more):
        assert path.is_relative_to(folder)
        return loaded(load, path, *more)

    monkeypatch.setattr(runtime, "_loaded", own_only)
    assert list(open_set.train_open(folder, effort=0.002)) == ["segmenter/roll.onnx", "attacks.onnx"]
    models = {"segmenter": "segmenter", "predictor": "quality.onnx", "detector": "attacks.onnx"}
    assert iriskit.assess(eye(1).image, **{role: folder / file for role, file in models.items()}).score > 0


@needs_torch
@pytest.mark.usefixtures("few_steps")
def test_the_attack_detector_is_fine_tuned_on_a_site_s_images(verb, manifest, eye, tmp_path):
    rows = [f"{capture.path},honest,{capture.subject}" for capture in load_captures(manifest)[:24]]
    write_png(tmp_path / "print.png", attack(eye(1), "laser"))
    (tmp_path / "shots.csv").write_text("\n".join(["path,attack,subject", *rows, "print.png,print,1"]))
    done = verb("train", "attacks", "shots.csv", "--out", "mine.onnx", "--eyes", 4, "--minutes", 0.001)
    assert json.loads(done.stdout)["real_attacks"] == 1
    printed, live = (iriskit.assess(image, detector="mine.onnx") for image in ("print.png", eye(1).image))
    assert printed.attack_score > live.attack_score


@needs_torch
@pytest.mark.usefixtures("few_steps")
def test_segmenter_training_writes_networks_of_any_size(small_manifest, tmp_path):
    from iriskit.training.segmenter.train import train_segmenter

    captures = load_captures(small_manifest)
    record = train_segmenter([captures], tmp_path / "out", minutes=0.001, teacher=SHIPPED_MODELS / "segmenter")
    assert record["real_images"] == len(captures)
    for name, shape in (("locator", (1, 4, 6, 10)), ("labeller", (1, 5, 48, 80))):
        assert Network((tmp_path / "out" / f"{name}.onnx").read_bytes())(np.zeros((1, 1, 48, 80))).shape == shape


@needs_torch
@pytest.mark.parametrize("arch", ["fcn", "segnet"])
def test_published_networks_export_faithfully(arch):
    import torch

    from iriskit.training.loop import export
    from iriskit.training.segmenter.published import PUBLISHED

    torch.manual_seed(0)
    network, image = PUBLISHED[arch]().eval(), torch.randn(1, 3, 64, 64)
    expected = network(image).detach().numpy()
    assert np.median(np.abs(Network(export(network, (3, 64, 64)))(image.numpy()) - expected)) < 1e-4 * expected.std()


@needs_torch
def test_an_interrupted_run_resumes(tmp_path, monkeypatch):
    import torch

    from iriskit.training import loop

    monkeypatch.setattr(loop, "_REPORT_SECONDS", 0)
    run, batch = loop.Run(1e-9, torch.device("cpu"), tmp_path / "run.pt", 0.2), {"x": torch.ones(1, 1)}
    first, second = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)
    with pytest.raises(StopIteration):
        loop.fit(first, [batch] * 40, lambda b: (first(b["x"]) - 3).square().sum(), run)
    loop.fit(second, [batch] * 11, lambda b: (second(b["x"]) - 3).square().sum(), run)
    assert second(batch["x"]).item() == pytest.approx(3, abs=0.5)


@needs_torch
def test_quality_training_gives_a_working_predictor(manifest, eye, tmp_path):
    from iriskit.training.quality.train import train_quality

    train_quality(load_captures(manifest)[:32], tmp_path / "quality.onnx", encoder="gabor", minutes=0.001)
    images = eye(1).image, cv2.GaussianBlur(eye(1).image, (0, 0), 5)
    sharp, blurred = (iriskit.assess(image, predictor=tmp_path / "quality.onnx").score for image in images)
    assert sharp > blurred


@needs_torch
@pytest.mark.usefixtures("few_steps")
def test_lens_training_writes_a_detector(small_manifest, eye, tmp_path):
    from iriskit.training.lens.train import train_lens_detector

    train_lens_detector([load_captures(small_manifest)], tmp_path / "lens.onnx", eyes=6, minutes=0.001)
    strip, shipped = iriskit.unwrap(eye(1).image), SHIPPED_MODELS / "segmenter/lens.onnx"
    planes = np.stack([strip.pixels, strip.usable])[None]
    new, known = (Network(path.read_bytes())(planes) for path in (tmp_path / "lens.onnx", shipped))
    assert new.shape == known.shape
    assert np.isfinite(new).all()


@pytest.mark.parametrize("count", [32, ordinal.MAX_UNITS])
def test_many_equal_units_fit_the_kernel(eye, count):
    encoder = iriskit.Encoder("ordinal", {"units": ordinal.describe(dict.fromkeys(range(count), 0.1))}, 1000)
    encoder = encoder.with_impostors(iriskit.load_encoder("ordinal").scheme.impostors)
    assert iriskit.compare(eye(1).image, eye(1).image, encoder=encoder).raw_distance == 0


@needs_torch
def test_a_run_is_refused_before_it_starts_unless_it_resumes(tmp_path):
    from iriskit.training.codec.train import train_codec
    from iriskit.training.loop import check_outputs, checkpoint_folder

    (out := tmp_path / "old.npz").write_text("weights")
    with pytest.raises(iriskit.IrisError, match="--overwrite"):
        train_codec([], out, arch="cpdic")
    with checkpoint_folder(out) as folder:
        check_outputs(out, [out], overwrite=False)
        (folder / "notes").write_text("mine")
    assert (folder / "notes").read_text() == "mine"
    with pytest.raises(iriskit.ModelError, match="among other files"):
        check_outputs(out, [out], overwrite=True)
