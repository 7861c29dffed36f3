"""The computations in TensorFlow: eagerly from 2.1 on, and as graphs where it behaves as before."""

import inspect
from abc import ABC, abstractmethod
from typing import Any, Callable

import tensorflow as tf

from .reference import (
    FILTERS,
    IMAGES,
    LEFT,
    RATE,
    RIGHT,
    SIGNALS,
    SYSTEM,
    TARGETS,
    right_hand_sides,
    share,
)
from .reporting import Wrong


def backend(kind: str) -> Any:
    release = tuple(map(int, tf.__version__.split(".")[:2]))
    eager = release >= (2, 1) and tf.executing_eagerly()
    return (Eager if eager else Graphs)(f"/device:{kind.upper()}:0")


def convolve(filters: Any) -> Any:
    return tf.nn.conv2d(tf.constant(IMAGES), filters, [1, 1, 1, 1], "VALID")


def loss(filters: Any) -> Any:
    return tf.reduce_mean(tf.square(tf.tanh(convolve(filters)) - tf.constant(TARGETS)))


def curve(x: Any) -> Any:
    return tf.sin(x) * tf.exp(x) + x


def no_gpu() -> Wrong:
    built = tf.test.is_built_with_cuda()
    return Wrong("TensorFlow sees no GPU" if built else "this TensorFlow is a CPU-only build")


def new_session() -> Any:
    # Both optimisers would fold the constants on the CPU, and leave the GPU nothing to do.
    config = tf.compat.v1.ConfigProto(allow_soft_placement=False)
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.gpu_options.allow_growth = True
    return tf.compat.v1.Session(config=config)


class Backend(ABC):
    def matmul(self) -> Any:
        return self._run(lambda: tf.matmul(tf.constant(LEFT), tf.constant(RIGHT)))

    def convolution(self) -> Any:
        return self._run(lambda: convolve(tf.constant(FILTERS)))

    def fft(self) -> Any:
        return self._run(lambda: tf.signal.rfft(tf.constant(SIGNALS)))

    def solve(self) -> Any:
        sides = right_hand_sides()
        return self._run(lambda: tf.linalg.solve(tf.constant(SYSTEM), tf.constant(sides)))

    def all_reduce(self) -> Any:
        """As a graph in every release, since all GPUs must take part at the same time."""
        from tensorflow.python.ops import nccl_ops

        with tf.Graph().as_default(), new_session() as session:
            gpus = [each.name for each in session.list_devices() if each.device_type == "GPU"]
            shares = []
            for index, gpu in enumerate(gpus):
                with tf.device(gpu):
                    shares.append(tf.constant(share(index)))
            return [each.tolist() for each in session.run(nccl_ops.all_sum(shares))]

    @abstractmethod
    def _run(self, compute: Callable[[], Any]) -> Any:
        """The values of the tensor that `compute` makes on the device."""


class Eager(Backend):
    def __init__(self, device: str) -> None:
        self.device = device
        if "GPU" in device and not tf.config.list_physical_devices("GPU"):
            raise no_gpu()

    def compiled(self) -> Any:
        renamed = "jit_compile" in inspect.signature(tf.function).parameters
        option = {"jit_compile" if renamed else "experimental_compile": True}
        return self._run(lambda: tf.function(curve, autograph=False, **option)(tf.constant(LEFT)))

    def training(self) -> Any:
        def step() -> Any:
            filters = tf.Variable(FILTERS)
            with tf.GradientTape() as tape:
                error = loss(filters)
            gradient = self._placed(tape.gradient(error, filters))
            tf.keras.optimizers.SGD(RATE).apply_gradients([(gradient, filters)])
            return filters - tf.constant(FILTERS)

        return self._run(step)

    def _run(self, compute: Callable[[], Any]) -> Any:
        with tf.device(self.device):
            return self._placed(compute()).numpy().tolist()

    def _placed(self, tensor: Any) -> Any:
        # TensorFlow falls back to the CPU without a word.
        if not tensor.device.endswith(self.device):
            raise Wrong(f"it ran on {tensor.device}, not on {self.device}")
        return tensor


class Graphs(Backend):
    """A session refuses to run an operation on another device than the one it was given."""

    def __init__(self, device: str) -> None:
        self.device = device
        with new_session() as session:
            if not any(found.name.endswith(device) for found in session.list_devices()):
                raise no_gpu()

    def compiled(self) -> Any:
        if hasattr(tf, "xla"):
            xla = tf.xla.experimental
        else:
            from tensorflow.contrib.compiler import xla  # type: ignore[no-redef]

        def build() -> Any:
            # A variable, because XLA would work a constant's result out on the CPU.
            x = tf.compat.v1.Variable(LEFT, use_resource=True)
            return xla.compile(curve, [x.read_value()])[0]

        return self._run(build)

    def training(self) -> Any:
        def build() -> Any:
            filters = tf.compat.v1.Variable(FILTERS, use_resource=True)
            step = tf.compat.v1.train.GradientDescentOptimizer(RATE).minimize(loss(filters))
            with tf.control_dependencies([step]):
                return filters.read_value() - tf.constant(FILTERS)

        return self._run(build)

    def _run(self, build: Callable[[], Any]) -> Any:
        with tf.Graph().as_default():
            with tf.device(self.device):
                result = build()
            with new_session() as session:
                session.run(tf.compat.v1.global_variables_initializer())
                return session.run(result).tolist()
