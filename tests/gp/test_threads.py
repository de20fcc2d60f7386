"""Blocks of rows on threads."""

import threading

from threadpoolctl import ThreadpoolController

from bayeselm.linalg.threads import threaded


class PerThreadBlas(threading.local):
    """Like MKL and OpenMP builds of OpenBLAS, whose limit holds only for the thread that sets it."""

    user_api, prefix, filepath, num_threads = "blas", "libmkl_rt", "libmkl_rt.so", 4

    def info(self, **_):
        return {"user_api": self.user_api, "num_threads": self.num_threads}

    def set_num_threads(self, num_threads):
        self.num_threads = num_threads


def test_every_worker_limits_its_own_blas(monkeypatch):
    blas, controller = PerThreadBlas(), ThreadpoolController()
    controller.lib_controllers = [blas]
    monkeypatch.setattr(ThreadpoolController, "select", lambda self, **_: controller)
    assert list(threaded(lambda _: blas.num_threads, range(9))) == [4] + [1] * 8
    assert blas.num_threads == 4
