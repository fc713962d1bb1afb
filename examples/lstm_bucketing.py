"""Train an LSTM language model on a text file with a sentence on each line.

Sentences of similar lengths share a bucket. Each bucket has its own graph, on the same weights.
"""

import argparse
import logging

import mxlite as mx

PADDING = 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", help="a UTF-8 file whose words are separated by spaces")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--hidden", type=int, default=128)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--buckets", type=int, nargs="+", default=[10, 20, 30, 40, 60])
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    mx.random.seed(0)

    with open(args.text, encoding="utf-8-sig") as file:
        lines = [words for line in file if (words := line.split())]
    sentences, vocab = mx.rnn.encode_sentences(lines, invalid_label=PADDING)
    batches = mx.rnn.BucketSentenceIter(
        sentences, args.batch_size, args.buckets, invalid_label=PADDING, layout="TN"
    )
    lstm = mx.rnn.FusedRNNCell(args.hidden, args.layers)

    def graph_for(length: int) -> tuple[mx.sym.Symbol, list[str], list[str]]:
        words, labels = mx.sym.var("data"), mx.sym.var("softmax_label")
        vectors = mx.sym.Embedding(
            words, input_dim=len(vocab), output_dim=args.hidden, name="embed"
        )
        outputs, _ = lstm.unroll(length, vectors, layout="TNC", merge_outputs=True)
        scores = mx.sym.FullyConnected(
            outputs.reshape((-3, 0)), num_hidden=len(vocab), name="scores"
        )
        loss = mx.sym.SoftmaxOutput(
            scores, labels.reshape((-1,)), use_ignore=True, ignore_label=PADDING, name="softmax"
        )
        return loss, ["data"], ["softmax_label"]

    model = mx.mod.BucketingModule(graph_for, batches.default_bucket_key)
    model.fit(
        batches,
        eval_metric=mx.metric.Perplexity(PADDING),
        optimizer="adam",
        optimizer_params={"learning_rate": 0.01},
        initializer=mx.init.Xavier(),
        num_epoch=args.epochs,
    )


if __name__ == "__main__":
    main()
