"""From the published codecs' networks to working files, with weights that have barely been trained."""

import numpy as np
import pytest

import iriskit
from iriskit.compression import cpdic
from iriskit.compression.weights import load_weights
from iriskit.evaluation.compression import ms_ssim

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


@pytest.mark.parametrize("codec", ["dsslic", "cpdic"])
def test_a_file_opens_only_with_its_own_weights(eye, weights, codec):
    data = iriskit.compress(eye(1).image[200:264, 280:360], 5000, codec, weights=weights)
    assert iriskit.decompress(data, weights=weights).shape == (64, 80)
    with pytest.raises(iriskit.CodecError, match=r"other .* weights"):
        iriskit.decompress(data)


def test_cpdic_s_whole_number_model_is_the_trained_one(models, weights):
    (packed,) = load_weights("cpdic", weights)
    symbols, odds = np.random.default_rng(0).integers(0, 6, (32, 5, 7)), np.zeros((32 * 5 * 7, 6))

    def record(places, given):
        odds[places] = given / given.sum(axis=1, keepdims=True)
        return symbols.flat[places]

    cpdic._walk(packed, symbols.shape, record)
    expected = models["cpdic"].log_odds(torch.from_numpy(packed.tables["centres"][symbols])[None]).softmax(1)
    assert np.abs(odds - expected[0].flatten(1).T.detach().numpy()).max() < 0.015


def test_our_ms_ssim_agrees_with_torchmetrics(eye):
    from torchmetrics.functional.image import multiscale_structural_similarity_index_measure

    pair = eye(1).image, iriskit.decompress(iriskit.compress(eye(1).image, 5000, "jpeg"))
    tensors = (torch.from_numpy(image).float()[None, None] for image in pair)
    assert ms_ssim(*pair) == pytest.approx(
        multiscale_structural_similarity_index_measure(*tensors, data_range=255.0).item(), abs=0.005
    )
