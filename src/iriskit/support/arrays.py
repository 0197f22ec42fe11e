"""Array types. Images are indexed [y, x], and whole coordinates are pixel centres."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]
Mask: TypeAlias = NDArray[np.bool_]
# OpenCV's stubs do not track dtypes, so numeric arrays in between carry none.
Array: TypeAlias = NDArray[Any]
