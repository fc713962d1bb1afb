"""Input for mypy, which also reports each `type: ignore` that hides no error."""

import numpy as np
from typing_extensions import assert_type

import mxlite as mx
from mxlite import gluon, nd
from mxlite.gluon import nn
from mxlite.symbol import Symbol

x = mx.nd.array(np.ones((2, 3)))
assert_type(nd.Convolution(x, x, kernel=(3, 3), num_filter=np.int64(4)), mx.nd.NDArray)
assert_type((2 * x + x > 0).relu().sum(axis=1, keepdims=True), nd.NDArray)
assert_type(nd.concat(x, x, dim=0, out=x), nd.NDArray)
assert_type(nd.linalg.gemm2(x, nd.contrib.box_nms(nd.image.to_tensor(x))), nd.NDArray)
assert_type(x.reshape(3, 2)[0].shape, tuple[int, ...])
left, right = nd.split(x, num_outputs=2)

data = mx.sym.var("data")
assert_type(mx.sym.FullyConnected(data=-data / 2, num_hidden=3, name="fc", lr_mult=2), Symbol)
assert_type(data[0].softmax(axis=1), Symbol)

assert_type(mx.mod.Module(data), mx.module.Module)
assert_type(mx.init.Xavier(), mx.initializer.Xavier)
assert_type(mx.gluon.nn.Dense(3), nn.Dense)
assert_type(gluon.Trainer([], "sgd"), gluon.trainer.Trainer)
assert_type(gluon.data.vision.transforms.ToTensor(), gluon.data.vision.transforms.ToTensor)
assert_type(mx.io.NDArrayIter(x), mx.io.NDArrayIter)

_ = mx.nonsense  # type: ignore[attr-defined]
_ = gluon.Trainor  # type: ignore[attr-defined]
nd.rleu(x)  # type: ignore[attr-defined]
x.rleu()  # type: ignore[attr-defined]
data.rleu()  # type: ignore[attr-defined]
nd.relu(data)  # type: ignore[arg-type]
nd.relu()  # type: ignore[call-arg]
x.sum(axes=1)  # type: ignore[call-arg]
mx.sym.Convolution(data, num_filter="many")  # type: ignore[arg-type]
