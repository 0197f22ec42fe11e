"""Opening the container."""

from iriskit.arrays import Pixels
from iriskit.compression import hevc
from iriskit.compression.container import Container
from iriskit.compression.iris import codec as iris


def decode_container(data: bytes) -> Pixels:
    container = Container.from_bytes(data)
    return {"iris": iris.decompress, "hevc": hevc.decompress}[container.codec](container)
