import multiprocessing

import iriskit
from iriskit.support import runtime


def test_a_forked_child_can_drop_its_parent_s_networks(eye):
    iriskit.encode(eye(1).image)
    (child := multiprocessing.get_context("fork").Process(target=runtime._loaded.cache_clear)).start()
    child.join(20)
    child.kill()
    assert child.exitcode == 0
