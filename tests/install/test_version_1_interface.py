"""Code for TensorFlow 1, unchanged, on a real TensorFlow 2."""

import pytest

from support.command import run

pytestmark = pytest.mark.stack

PROFILE = 'extends = "tf23"\n[framework]\ninterface = "1"\n'
OLD_CODE = """
import importlib.util
assert importlib.util.find_spec("tensorflow")
from tensorflow.keras.backend import get_session
from tensorflow.keras.layers import *
from tensorflow.python.ops import array_ops
from tensorflow.train import AdamOptimizer
from tensorflow import gfile, placeholder
import numpy as np, tensorflow as tf, tensorflow.compat.v2 as v2, tensorflow.keras

tf.app.flags.DEFINE_float("rate", 0.1, "")
tf.set_random_seed(1)
x = placeholder(tf.float32, [None, 1])
assert x.shape[1].value == 1 and CuDNNLSTM and not hasattr(v2, "Session")
loss = tf.reduce_mean((tf.layers.dense(x, 1) - 3 * x) ** 2, reduction_indices=[0, 1])
step = AdamOptimizer(tf.flags.FLAGS.rate).minimize(loss)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    assert [session.run([loss, step], {x: [[1], [2]]}) for _ in range(600)][-1][0] < 0.01
model = tf.keras.Sequential([Dense(1, input_shape=(1,))])
model.compile("sgd", "mse")
model.fit(np.ones((2, 1)), np.ones((2, 1)), verbose=0)
assert tf.estimator.inputs.numpy_input_fn

library = {"__name__": "tensorboard.plugin", "tf": tf}
assert eval("tf.summary.scalar", library) is v2.summary.scalar is not tf.summary.scalar
assert not hasattr(tf, "contrib")
for use in ("tf.contrib.slim", "import tensorflow.contrib.slim", "from tensorflow import contrib"):
    try:
        exec(use)
    except (AttributeError, ImportError) as error:
        print(error)
"""
NEW_CODE = "import tensorflow as tf; assert tf.executing_eagerly() and not hasattr(tf, 'app')"


def test_old_code_trains(gpusetup, tf23_cache, cached, tmp_path):
    (profile := tmp_path / "old.toml").write_text(PROFILE)
    python = gpusetup.json("install", "--profile", profile, "--user")["python"]
    said = run(["env", "-i", python, "-c", OLD_CODE], cwd=tmp_path).stdout
    assert said.count("tf.contrib is no part of it") == 3
    run([python, "-c", NEW_CODE], env={"GPUSETUP_TF1_INTERFACE": 0})
    gpusetup("verify", "--cpu")
