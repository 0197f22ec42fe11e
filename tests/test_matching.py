import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import iriskit
from iriskit.impostors import ImpostorModel
from iriskit.matching.calibration import fit_impostor_model
from iriskit.matching.fusion import joint_chance
from iriskit.matching.scores import search_shifts
from iriskit.template import Scheme, Template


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
    worth = (probe.redundancy * reference.redundancy) ** -0.25
    return np.clip(0.5 - 0.5 * best * worth / probe.scheme.typical_bits**0.5, 0, 1)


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
    for i in {0, count // 2, count - 1}:
        assert scores.distance[i] == pytest.approx(plain_distance(probe, references[i]), abs=1e-6)
        assert (scores.overlap[i], scores.differing[i]) == plain_counts(probe, references[i], int(scores.shift[i]))


def test_the_counters_hold_the_largest_code():
    (sample,) = random_templates(np.random.default_rng(0), 1, 256, [255])
    ones = Template.from_bits(sample.scheme, *np.ones((2, 1, 256), bool))
    assert iriskit.TemplateIndex([ones]).scores(ones).overlap[0] == 255 * 256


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


def test_calibration_errs_on_the_safe_side_for_the_worst_camera():
    rng = np.random.default_rng(0)
    draw = lambda spread, count: rng.normal(0.5, spread, (count, 12)).min(axis=1)  # noqa: E731
    model = fit_impostor_model([draw(0.01, 20_000), draw(0.015, 20_000)])
    assert 1e-6 < (draw(0.015, 1_000_000) <= model.threshold(1e-4)).mean() < 1e-4


def test_two_eyes_keep_the_stated_rate():
    chances = [joint_chance(a, b) for a, b in np.random.default_rng(0).random((100_000, 2))]
    assert np.mean(np.array(chances) <= 0.01) == pytest.approx(0.01, rel=0.1)
