"""Opening the container."""

from iriskit.compression import cpdic, dsslic, hevc
from iriskit.compression.iris import codec as iris
from iriskit.compression.weights import WeightsPath
from iriskit.formats.container import Container
from iriskit.support.arrays import Pixels


def decode_container(data: bytes, weights: WeightsPath | None = None, preview: bool = False) -> Pixels:
    container = Container.from_bytes(data)
    match container.codec:
        case "dsslic":
            return dsslic.decompress(container, weights, preview)
        case "cpdic":
            return cpdic.decompress(container, weights)
        case "hevc":
            return hevc.decode_frame(container.payload, container.shape)
        case _:
            return iris.decompress(container)
