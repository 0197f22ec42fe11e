"""Processes for preparing training data, which is mostly small NumPy steps that threads would queue for."""

from concurrent.futures import ProcessPoolExecutor

import cv2

from iriskit.support.parallel import core_count, enter_batch


def process_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(core_count(), initializer=_start_worker)


def _start_worker() -> None:
    enter_batch()
    cv2.setNumThreads(0)
