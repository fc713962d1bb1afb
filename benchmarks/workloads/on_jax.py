"""The small training steps in JAX, each compiled whole."""

import jax
import numpy as np
from jax import numpy as jnp


def build(engine, name, s):
    if name not in ("train.mlp", "train.lenet"):
        return None
    rng, h, lenet = np.random.RandomState(0), s["hidden"], name == "train.lenet"
    shapes = (
        [(5, 5, 1, 20), (5, 5, 20, 50), (800, h), (h, 10)]
        if lenet
        else [(784, h), (h, 64), (64, 10)]
    )
    params = [(jnp.array(rng.normal(0, 0.05, w), "float32"), jnp.zeros(w[-1])) for w in shapes]
    x = jnp.array(rng.rand(s["batch"], *((28, 28, 1) if lenet else (784,))), "float32")
    label = jnp.array(rng.randint(0, 10, (s["batch"], 1)))

    def loss(params, y, label):
        for i, (w, b) in enumerate(params):
            if w.ndim == 4:
                y = jax.lax.conv_general_dilated(
                    y, w, (1, 1), "VALID", None, None, ("NHWC", "HWIO", "NHWC")
                )
                n, rows, columns, c = y.shape
                y = (y + b).reshape(n, rows // 2, 2, columns // 2, 2, c).max((2, 4))
            else:
                y = y.reshape(len(y), -1) @ w + b
            y = jax.nn.relu(y) if i < len(params) - 1 else jax.nn.log_softmax(y)
        return -jnp.take_along_axis(y, label, 1).mean()

    def update(params, momentum, x, label):
        value, grads = jax.value_and_grad(loss)(params, x, label)
        momentum = jax.tree.map(lambda m, g: 0.9 * m - 1e-4 * g, momentum, grads)
        return jax.tree.map(jnp.add, params, momentum), momentum, value

    update = jax.jit(update, donate_argnums=(0, 1))
    state = [params, jax.tree.map(jnp.zeros_like, params)]

    def step():
        *state[:], value = update(*state, x, label)
        return value.block_until_ready()

    return step, np.asarray
