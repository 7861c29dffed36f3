"""The computations in CuPy, which has no CPU backend."""

from typing import Any

import cupy  # type: ignore[import-not-found]

from .reference import LEFT, RIGHT
from .reporting import CannotRun


def backend(kind: str) -> Any:
    if kind != "gpu":
        raise CannotRun("CuPy computes only on a GPU")
    return OnCupy()


class OnCupy:
    def __init__(self) -> None:
        self.device = f"GPU {cupy.cuda.Device().id}"

    def matmul(self) -> Any:
        # Converting to half precision and back compiles a kernel that needs CUDA's headers.
        left = cupy.asarray(LEFT, "float32").astype("float16").astype("float32")
        return (left @ cupy.asarray(RIGHT, "float32")).tolist()
