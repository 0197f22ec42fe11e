"""From the published codecs' networks to working files, with weights that have barely been trained."""

import pytest

import iriskit
from iriskit.compression import cpdic
from iriskit.compression.weights import load_weights, to_unit
from iriskit.datasets.captures import load_captures
from iriskit.evaluation.compression import psnr
from iriskit.formats.container import Container

torch = pytest.importorskip("torch", reason="needs the [train] extra")


@pytest.mark.usefixtures("few_steps")
def test_a_file_opens_only_with_its_own_weights(eye, small_manifest, tmp_path):
    from iriskit.training.codec.train import train_codec

    train_codec(load_captures(small_manifest)[:2], tmp_path / "dsslic.npz", arch="dsslic", width=8, minutes=1e-4)
    image = eye(1).image[200:264, 280:360]
    data = iriskit.compress(image, 1000, "dsslic", weights=tmp_path)
    assert psnr(image, iriskit.decompress(data, weights=tmp_path)) > 30
    with pytest.raises(iriskit.CodecError, match=r"other .* weights"):
        iriskit.decompress(data)


def test_cpdic_s_files_take_the_bits_that_its_training_counts(eye, tmp_path):
    from iriskit.training.codec.cpdic import Cpdic, _bits
    from iriskit.training.codec.train import packed_weights

    torch.manual_seed(0)
    model, pixels = Cpdic(8, 0.3), eye(1).image[150:342, 220:412]
    optimiser, image = torch.optim.Adam(model.parameters(), 1e-3), torch.from_numpy(to_unit(pixels))[None, None]
    for _ in range(5):
        optimiser.zero_grad()
        model({"image": image}).backward()
        optimiser.step()
    (tmp_path / "cpdic.npz").write_bytes(packed_weights("cpdic", model))
    container = Container.from_bytes(iriskit.compress(pixels, 2000, "cpdic", weights=tmp_path))
    symbols = torch.from_numpy(cpdic.decode_symbols(container, load_weights("cpdic", tmp_path)[0]))[None].float()
    mean, log_spread = model.context(symbols).unbind(2)
    bits = _bits(symbols - mean, 2 ** log_spread.clamp(cpdic.LEAST_SPREAD, cpdic.MOST_SPREAD)).sum().item()
    assert 8 * len(container.payload) == pytest.approx(bits, rel=0.03)
