"""The published codecs' plumbing, with weights that have barely been trained."""

from dataclasses import replace

import numpy as np
import pytest

import iriskit
from iriskit.compression import cpdic
from iriskit.compression.container import Container
from iriskit.compression.weights import load_weights
from iriskit.evaluation.compression import ms_ssim, psnr

torch = pytest.importorskip("torch", reason="needs the [train] extra")


@pytest.fixture(scope="module")
def models(eye):
    from iriskit.training.codec.cpdic import Cpdic
    from iriskit.training.codec.dsslic import Dsslic

    torch.manual_seed(0)
    built = {"dsslic": Dsslic(8, pretrained=False), "cpdic": Cpdic(16, 0.3)}
    image = torch.from_numpy(eye(1).image[150:342, 220:412] / 127.5 - 1).float()[None, None]
    for model in built.values():
        optimiser = torch.optim.Adam(model.parameters(), 1e-3)
        for _ in range(3):
            optimiser.zero_grad()
            model({"image": image, "mask": (image < 0).float()}).backward()
            optimiser.step()
    return built


@pytest.fixture(scope="module")
def weights(models, tmp_path_factory):
    from iriskit.training.codec.train import packed_weights

    folder = tmp_path_factory.mktemp("weights")
    for name, model in models.items():
        (folder / f"{name}.npz").write_bytes(packed_weights(name, model))
    return folder


@pytest.mark.parametrize("shape", [(301, 403), (9, 5)])
def test_dsslic_s_residual_improves_on_its_preview_at_any_size(eye, weights, shape):
    image = eye(1).image[100:, 120:][: shape[0], : shape[1]]
    data = iriskit.compress(image, 5000, "dsslic", weights=weights)
    whole, preview = (iriskit.decompress(data, weights=weights, preview=flag) for flag in (False, True))
    assert len(data) <= 5000
    assert psnr(image, whole) > max(psnr(image, preview) + 3, 33)


def test_cpdic_s_whole_number_model_is_the_trained_one(models, weights):
    (packed,) = load_weights("cpdic", weights)
    symbols, odds = np.random.default_rng(0).integers(0, 6, (32, 5, 7)), np.zeros((32 * 5 * 7, 6))

    def record(places, given):
        odds[places] = given / given.sum(axis=1, keepdims=True)
        return symbols.flat[places]

    cpdic._walk(packed, symbols.shape, record)
    expected = models["cpdic"].log_odds(torch.from_numpy(packed.tables["centres"][symbols])[None]).softmax(1)
    assert np.abs(odds - expected[0].flatten(1).T.detach().numpy()).max() < 0.015


def test_cpdic_decodes_the_symbols_that_it_coded(eye, weights):
    image, (packed,) = eye(1).image[200:264, 280:360], load_weights("cpdic", weights)
    data = iriskit.compress(image, 5000, "cpdic", weights=weights)
    importance, *latents = packed.analysis(image[None, None] / 127.5 - 1)[0]
    kept = np.array(latents) * np.clip(importance - np.arange(32)[:, None, None], 0, 1)
    expected = np.abs(kept[..., None] - packed.tables["centres"]).argmin(axis=-1)
    assert np.array_equal(cpdic.decode_symbols(Container.from_bytes(data), packed), expected)
    assert iriskit.decompress(data, weights=weights).shape == image.shape


@pytest.mark.parametrize("codec", ["dsslic", "cpdic"])
@pytest.mark.parametrize(
    "change", [{"model": 7}, {"shape": (40, 48)}, {"shape": (7000, 7000)}, {"payload": b"12345678"}]
)
def test_lies_are_refused(eye, weights, codec, change):
    container = Container.from_bytes(iriskit.compress(eye(1).image[200:264, 280:360], 5000, codec, weights=weights))
    with pytest.raises(iriskit.CodecError):
        iriskit.decompress(replace(container, **change).to_bytes(), weights=weights)


def test_our_ms_ssim_agrees_with_torchmetrics(eye):
    from torchmetrics.functional.image import multiscale_structural_similarity_index_measure

    pair = eye(1).image, iriskit.decompress(iriskit.compress(eye(1).image, 5000, "jpeg"))
    tensors = (torch.from_numpy(image).float()[None, None] for image in pair)
    assert ms_ssim(*pair) == pytest.approx(
        multiscale_structural_similarity_index_measure(*tensors, data_range=255.0).item(), abs=0.005
    )
