"""The computations in ONNX Runtime. It cannot write a model, so this encodes one."""

from typing import Any, Union

import numpy
import onnxruntime  # type: ignore[import-not-found]

from .reference import LEFT, RIGHT
from .reporting import Wrong


def backend(kind: str) -> Any:
    return OnOnnxRuntime("CUDAExecutionProvider" if kind == "gpu" else "CPUExecutionProvider")


def field(number: int, value: Union[int, bytes]) -> bytes:
    """In Protocol Buffers' encoding, for numbers and lengths below 128."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    return bytes([number << 3 | 2, len(value)]) + value


def model() -> bytes:
    """c = MatMul(a, b), with the field numbers of onnx.proto."""
    floats = field(2, field(1, field(1, 1)))
    node = field(1, b"a") + field(1, b"b") + field(2, b"c") + field(4, b"MatMul")
    inputs = b"".join(field(11, field(1, name) + floats) for name in (b"a", b"b"))
    graph = field(1, node) + field(2, b"g") + inputs + field(12, field(1, b"c") + floats)
    return field(1, 7) + field(7, graph) + field(8, field(2, 13))


class OnOnnxRuntime:
    def __init__(self, provider: str) -> None:
        self.device = provider
        self._session = onnxruntime.InferenceSession(model(), providers=[provider])
        self._session.disable_fallback()
        # With only a warning, it takes the CPU where the provider does not load.
        if provider not in self._session.get_providers():
            raise Wrong(f"ONNX Runtime cannot use its {provider}")

    def matmul(self) -> Any:
        inputs = {"a": numpy.array(LEFT, "float32"), "b": numpy.array(RIGHT, "float32")}
        return self._session.run(None, inputs)[0].tolist()
