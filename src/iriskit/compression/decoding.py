"""Opening the container."""

from iriskit.arrays import Pixels
from iriskit.compression import cpdic, dsslic, hevc
from iriskit.compression.container import Container
from iriskit.compression.iris import codec as iris
from iriskit.compression.weights import WeightsPath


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
