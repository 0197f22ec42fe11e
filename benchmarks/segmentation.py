"""IoU of the default segmenter, the Hough baseline and any trained networks.

usage: python benchmarks/segmentation.py [NETWORK.onnx...]
"""

import sys
from pathlib import Path

from common import IS_OPEN, captures, save

from iriskit.api.names import DEFAULT_SEGMENTER
from iriskit.evaluation.segmentation import LIGHTINGS, evaluate_segmentation

# MMU's masks leave out the lashes; the others do not.
CLASS_OF = {"interval": "iris", "iitd": "iris", "mmu1": "usable"}


def scores(segmenter, data_set):
    lightings = LIGHTINGS if segmenter == DEFAULT_SEGMENTER else LIGHTINGS[:1]
    summary = evaluate_segmentation(captures(data_set), segmenter, lightings=lightings).summary()
    return {"images": summary["images"]} | {
        lighting: {
            "refused": summary[lighting]["refused"],
            **summary[lighting]["classes"][CLASS_OF[data_set]],
        }
        for lighting in lightings
    }


if __name__ == "__main__":
    segmenters = (DEFAULT_SEGMENTER, *(() if IS_OPEN else ("hough",)), *sys.argv[1:])
    save(
        "segmentation",
        {Path(name).stem: {data_set: scores(name, data_set) for data_set in CLASS_OF} for name in segmenters},
    )
