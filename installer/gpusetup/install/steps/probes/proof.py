"""Runs in a stack's interpreter: computes on the CPU, and loads each CUDA library by name.

usage: proof.py FRAMEWORK|- [LIBRARY]...     The last line of output is the result, as JSON.
"""

import ctypes
import gc
import json
import os
import sys

LEFT, RIGHT = [[1.0, 2.0], [3.0, 4.0]], [[5.0, 6.0], [7.0, 8.0]]


def with_tensorflow():  # type: () -> tuple[str, object]
    import tensorflow as tf

    tf.compat.v1.enable_eager_execution()
    return tf.__version__, tf.matmul(LEFT, RIGHT).numpy().tolist()


def with_torch():  # type: () -> tuple[str, object]
    import torch

    return str(torch.__version__), (torch.tensor(LEFT) @ torch.tensor(RIGHT)).tolist()


def with_jax():  # type: () -> tuple[str, object]
    import jax
    import jax.numpy as jnp

    return jax.__version__, (jnp.array(LEFT) @ jnp.array(RIGHT)).tolist()


def load(name):  # type: (str) -> dict[str, object]
    try:
        library = ctypes.CDLL(name)
    except OSError as error:
        return {"error": str(error)}
    # The handle is the loader's link_map, whose second field is the file's name.
    path = ctypes.cast(library._handle, ctypes.POINTER(ctypes.c_char_p))[1]
    return {"path": os.path.realpath(os.fsdecode(path)), "version": version_of(name, library)}


def version_of(name, library):  # type: (str, ctypes.CDLL) -> list[int] | None
    value = ctypes.c_int()
    if name.startswith("libcudart."):
        if library.cudaRuntimeGetVersion(ctypes.byref(value)) == 0:
            return [value.value // 1000, value.value % 1000 // 10]
    elif name.startswith("libcudnn."):
        number = library.cudnnGetVersion()
        major = 10000 if number >= 90000 else 1000
        return [number // major, number % major // 100, number % 100]
    return None


def main():  # type: () -> None
    gc.disable()  # it would take a tenth of the import's time, and nothing here lives long
    result = {}  # type: dict[str, object]
    if sys.argv[1] != "-":
        try:
            result["version"], result["product"] = globals()["with_" + sys.argv[1]]()
        except ImportError as error:
            if "libcuda.so.1: cannot open" not in str(error):
                raise
            result["needs_driver"] = True
    result["libraries"] = {name: load(name) for name in sys.argv[2:]}
    print("\n" + json.dumps(result), flush=True)
    os._exit(0)  # a framework takes long to shut down


if __name__ == "__main__":
    main()
