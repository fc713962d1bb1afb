"""The same seed and number of threads give the same bits, from one process to the next."""

import pytest
from processes import run_python

# The layers are large enough to be shared among threads.
TRAINING = """
import hashlib, sys
import mxlite as mx
from mxlite import autograd, gluon, nd
from mxlite.gluon import nn

kept = [nd.ones((1 + 997 * i,)) for i in range(int(sys.argv[1]))]  # moves later allocations
mx.random.seed(7)
images, words = nn.HybridSequential(), nn.HybridSequential()
images.add(nn.Conv2D(32, 3), nn.BatchNorm(), nn.Activation("relu"), nn.Conv2D(32, 3, padding=1))
images.add(nn.MaxPool2D(), nn.Conv2D(32, 3, groups=32), nn.Dropout(0.2), nn.Dense(10))
words.add(nn.Embedding(50, 64), gluon.rnn.LSTM(64, 2, "NTC", dropout=0.1), nn.LayerNorm())
words.add(nn.Dense(10))
batches = {
    images: lambda: nd.random.normal(shape=(16, 3, 18, 18)),
    words: lambda: nd.random.randint(0, 50, (16, 20)).astype("float32"),
}
digest = hashlib.sha256()
for net, batch in batches.items():
    net.initialize(mx.init.Xavier())
    trainer = gluon.Trainer(net.collect_params(), "adam")
    for step in range(4):
        net.hybridize(step >= 2)
        with autograd.record():
            loss = gluon.loss.SoftmaxCrossEntropyLoss()(net(batch()), nd.arange(16) % 10)
        loss.backward()
        trainer.step(16)
    for parameter in net.collect_params().values():
        assert parameter.data().abs().sum() < float("inf")
        digest.update(parameter.data().asnumpy().tobytes())
print(digest.hexdigest())
"""


@pytest.mark.parametrize("threads", ["1", "3"])
def test_training_is_repeated_bit_for_bit(threads):
    first, second = (run_python("-c", TRAINING, x, OMP_NUM_THREADS=threads) for x in (0, 7))
    assert first[0] == 0, first[1]
    assert first == second
