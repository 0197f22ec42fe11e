import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import code

import iriskit
from iriskit.core.impostors import ImpostorModel
from iriskit.core.template import Scheme, Template
from iriskit.matching.calibration import fit_impostor_model
from iriskit.matching.fusion import joint_chance
from iriskit.matching.scores import scores_of_few, search_shifts
from iriskit.support.parallel import _quota_cores


def random_templates(rng, count, columns=128, weights=(1,) * 8, density=0.7):
    scheme = Scheme("test", "00" * 16, columns, bytes(weights), 1000, ImpostorModel(0.5, 0.016, 1))
    return [
        Template.from_bits(scheme, rng.random(scheme.shape) < 0.5, rng.random(scheme.shape) < density)
        for _ in range(count)
    ]


def plain_counts(probe, reference, shift):
    weights = np.array(list(probe.scheme.row_weights))[:, None]
    both = np.roll(probe.mask, shift, axis=1) & reference.mask
    return (weights * both).sum(), (weights * (both & (np.roll(probe.bits, shift, axis=1) != reference.bits))).sum()


def plain_distance(probe, reference):
    counts = [plain_counts(probe, reference, shift) for shift in search_shifts(probe.scheme)]
    best = max((overlap - 2 * differing) / max(overlap, 1) ** 0.5 for overlap, differing in counts)
    discount = (probe.redundancy * reference.redundancy) ** -0.25
    return np.clip(0.5 - 0.5 * best * discount / probe.scheme.typical_bits**0.5, 0, 1)


@given(
    seed=st.integers(0, 2**32),
    columns=st.sampled_from([64, 128, 192, 256]),
    weights=st.lists(st.integers(1, 4), min_size=1, max_size=9),
    density=st.sampled_from([0, 0.01, 0.5, 1]),
    count=st.sampled_from([1, 2, 63, 65, 257]),
)
def test_the_kernel_agrees_with_the_formula(seed, columns, weights, density, count):
    probe, *references = random_templates(np.random.default_rng(seed), count + 1, columns, weights, density)
    scores = iriskit.TemplateIndex(references).scores(probe)
    assert np.array_equal(scores, scores_of_few(probe, references))
    for i in {0, count // 2, count - 1}:
        assert scores.distance[i] == pytest.approx(plain_distance(probe, references[i]), abs=1e-6)
        assert (scores.overlap[i], scores.differing[i]) == plain_counts(probe, references[i], int(scores.shift[i]))


def test_the_counters_hold_the_largest_code():
    (sample,) = random_templates(np.random.default_rng(0), 1, 256, [255])
    ones = Template.from_bits(sample.scheme, *np.ones((2, 1, 256), bool))
    assert iriskit.TemplateIndex([ones]).scores(ones).overlap[0] == scores_of_few(ones, [ones]).overlap[0] == 255 * 256


def test_one_comparison_or_small_search_does_not_load_numba(tmp_path):
    with iriskit.Gallery(tmp_path / "people.db") as gallery:
        gallery.import_templates([("ann", code(1)), ("bob", code(2))])
    (tmp_path / "a.irt").write_bytes(code(1, 1).to_bytes())
    script = """
import sys, iriskit
assert iriskit.compare("a.irt", iriskit.fuse(["a.irt", "a.irt"]))
with iriskit.Gallery("people.db", cache=False) as gallery:
    assert gallery.verify("ann", "a.irt") and [found.subject for found in gallery.identify("a.irt")] == ["ann"]
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_the_kernel_runs_without_wide_vectors(tmp_path):
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    line = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_the_kernel_agrees_with_the_formula"]
    assert subprocess.run(line, env=os.environ | settings, capture_output=True, check=False).returncode == 0


def test_large_searches_agree_with_single_pairs_and_are_symmetric():
    templates = random_templates(np.random.default_rng(1), 50)
    square = iriskit.distances(templates, templates)
    assert np.array_equal(square, square.T)
    assert np.array_equal(iriskit.distances(templates[:1], templates * 101)[0], np.tile(square[0], 101))
    assert iriskit.compare(templates[3], templates[8]).distance == square[3, 8]
    assert iriskit.distances([], templates).shape == (0, 50)


def test_a_sliver_cannot_match_even_if_it_agrees_fully(template):
    whole, mask = template(1), np.zeros(template(1).scheme.shape, bool)
    mask[2, :20] = True
    result = iriskit.compare(whole, Template.from_bits(whole.scheme, whole.bits, whole.mask & mask))
    assert not result.match
    assert not iriskit.compare(whole, Template.from_bits(whole.scheme, mask, mask & False), fmr=0.999).match


def test_a_constant_code_does_not_match_its_twin(template):
    constant = Template.from_bits(template(1).scheme, *np.ones((2, *template(1).scheme.shape), bool))
    assert not iriskit.compare(constant, constant).match


def test_other_encoders_are_refused(template):
    with pytest.raises(iriskit.EncoderMismatchError):
        iriskit.compare(template(1), template(1, 0, "gabor"))
    with pytest.raises(iriskit.EncoderMismatchError):
        iriskit.distances(
            [template(1)],
            [template(1), replace(template(1), scheme=replace(template(1).scheme, identity="1" * 32))],
        )


def test_the_stricter_calibration_decides(template):
    lax = replace(template(2), scheme=replace(template(2).scheme, impostors=ImpostorModel(0.9, 0.001, 1)))
    assert not iriskit.compare(template(1), lax).match
    assert not iriskit.compare(lax, template(1)).match


@pytest.mark.parametrize("fmr", [0, 1, -1, 5, float("nan")])
def test_impossible_rates_are_refused(template, fmr):
    with pytest.raises(iriskit.IrisError, match="between 0 and 1"):
        iriskit.compare(template(1), template(2), fmr)


@given(st.floats(-30, -0.01))
def test_threshold_and_rate_are_inverses(exponent):
    model = ImpostorModel(0.5, 0.015, 1)
    assert model.fmr(model.threshold(10**exponent)) == pytest.approx(10**exponent, rel=1e-6)


@pytest.mark.parametrize(
    ("encoder", "cameras", "least", "most"),
    [("gabor", 5, 1e-6, 5e-5), ("learned", 2, 1e-6, 5e-5), ("learned", 5, 3e-5, 1.5e-4)],
)
def test_calibration_holds_for_the_worst_camera(encoder, cameras, least, most):
    rng = np.random.default_rng(0)
    draw = lambda spread, count: rng.normal(0.5, spread, (count, 12)).min(axis=1)  # noqa: E731
    model = fit_impostor_model(
        [draw(0.01, 20_000)] * (cameras - 1) + [draw(0.015, 20_000)], iriskit.load_encoder(encoder).scheme
    )
    assert least < (draw(0.015, 1_000_000) <= model.threshold(1e-4)).mean() < most


def test_two_eyes_keep_the_stated_rate():
    chances = [joint_chance(a, b) for a, b in np.random.default_rng(0).random((100_000, 2))]
    assert np.mean(np.array(chances) <= 0.01) == pytest.approx(0.01, rel=0.1)


def calibrated(template, centre, spread):
    return replace(template, scheme=replace(template.scheme, impostors=ImpostorModel(centre, spread, 1)))


def test_against_an_image_the_stricter_calibration_decides_unless_an_encoder_is_named(eye, template):
    lax, strict = calibrated(template(2), 0.9, 0.001), calibrated(template(1, 1), 0.01, 0.1)
    for stored in (lax, strict):
        assert not iriskit.compare(stored, eye(1).image)
        assert not iriskit.compare(eye(1).image, stored)
    assert iriskit.compare(strict, eye(1).image, encoder="learned")
    assert iriskit.compare(lax, eye(1).image, encoder=iriskit.load_encoder().with_impostors(lax.scheme.impostors))
    with pytest.raises(iriskit.IrisError, match="one eye"):
        iriskit.fuse([lax, eye(1).image])


def test_one_lax_eye_cannot_decide_for_two_people():
    a, b = ((calibrated(code(left), 0.9, 0.001), code(left + 1)) for left in (1, 3))
    assert not iriskit.compare_both_eyes(a, b)


def test_a_fused_template_is_as_strict_as_each_of_two_crossing_calibrations():
    captures = [calibrated(code(1, 1), 0.45, 0.01), calibrated(code(1, 2), 0.5, 0.02)]
    fused = iriskit.fuse(captures).scheme.impostors
    for rate in (0.1, 1e-3, 1e-6, 1e-12):
        assert fused.threshold(rate) <= min(capture.scheme.impostors.threshold(rate) for capture in captures)
    assert iriskit.fuse([calibrated(code(1, 3), 0.6, 0.01), captures[1]]).scheme == captures[1].scheme


def test_the_kernel_s_cache_follows_popcount_and_is_optional(tmp_path):
    shutil.copytree(
        Path(iriskit.__file__).parent, tmp_path / "iriskit", ignore=shutil.ignore_patterns("models", "*.nb?")
    )
    (tmp_path / "use.py").write_text(
        "from iriskit.matching.kernel import GROUP, compiled\n@compiled\ndef group(): return GROUP\nprint(group())"
    )
    # A file in a folder's place stops even root from writing.
    (tmp_path / "no home").touch()
    settings = {"HOME": str(tmp_path / "no home"), "PYTHONDONTWRITEBYTECODE": "1", "NUMBA_OPT": "0"}

    def compiled_group():
        return int(subprocess.check_output([sys.executable, "use.py"], cwd=tmp_path, env=settings))

    popcount, cache = tmp_path / "iriskit/matching/popcount.py", tmp_path / "__pycache__"
    assert compiled_group() == 32
    assert list(cache.glob("*.nbi"))
    popcount.write_text(popcount.read_text().replace("_TREE_DEPTH = 5", "_TREE_DEPTH = 7"))
    assert compiled_group() == 128
    for folder in (cache, popcount.with_name("__pycache__")):
        shutil.rmtree(folder)
        folder.touch()
    assert compiled_group() == 128


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/a/b", {"a/b/cpu.max": "800000 100000", "a/cpu.max": "50000 100000"}, 1),
        ("2:cpu,cpuacct:/docker/1", {"cpu,cpuacct/cpu.cfs_quota_us": "300", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 3),
        ("1:cpu:/\n0::/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_cgroup_s_quota_limits_the_cores(tmp_path, membership, files, cores):
    for name, text in {"proc/self/cgroup": membership, **{f"sys/fs/cgroup/{n}": t for n, t in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert _quota_cores(tmp_path) == cores
