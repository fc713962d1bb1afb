import numpy as np

from .activation import sigmoid
from .row import Case, indices, row, uniform

GATES = {"rnn_relu": 1, "rnn_tanh": 1, "gru": 3, "lstm": 4}


def matrix_shapes(inputs, mode, state_size, num_layers, bidirectional=False, **attrs):
    """Those of each layer and direction."""
    directions, rows = 1 + bidirectional, GATES[mode] * state_size
    outputs = attrs.get("projection_size", state_size)
    projection = [(outputs, state_size)] * ("projection_size" in attrs)
    widths = [inputs] * directions + [directions * outputs] * directions * (num_layers - 1)
    return [[(rows, width), (rows, outputs), *projection] for width in widths]


def step(from_input, from_hidden, h, c, mode, **attrs):
    total = from_input + from_hidden
    if mode == "lstm":
        i, f, g, o = np.split(total, 4, axis=1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        c = c.clip(attrs.get("lstm_state_clip_min", -np.inf), attrs.get("lstm_state_clip_max"))
        return sigmoid(o) * np.tanh(c), c
    if mode == "gru":
        reset, update, _ = np.split(sigmoid(total), 3, axis=1)
        last = np.s_[:, -h.shape[1] :]
        return (1 - update) * np.tanh(from_input[last] + reset * from_hidden[last]) + update * h, c
    return np.tanh(total) if mode == "rnn_tanh" else np.maximum(total, 0), c


def rnn(x, parameters, hidden, *more, **attrs):
    is_lstm, directions = attrs["mode"] == "lstm", 1 + attrs.get("bidirectional", False)
    hidden, cells = hidden.copy(), (more[0] if is_lstm else hidden).copy()
    lengths = more[-1] if attrs.get("use_sequence_length") else np.full(x.shape[1], len(x))
    shapes = matrix_shapes(x.shape[2], **attrs)
    *flat, biases = np.split(parameters, np.cumsum([m * n for own in shapes for m, n in own]))
    flat, biases, results = iter(flat), biases.reshape(len(shapes), 2, -1), []
    for i, own in enumerate(shapes):
        w_input, w_hidden, *projection = [next(flat).reshape(shape) for shape in own]
        y = np.zeros((len(x), *hidden[i].shape))
        for t in range(len(x))[:: -1 if i % directions else 1]:
            terms = x[t] @ w_input.T + biases[i, 0], hidden[i] @ w_hidden.T + biases[i, 1]
            h, c = step(*terms, hidden[i], cells[i], **attrs)
            h, active = h @ projection[0].T if projection else h, t < lengths
            y[t, active] = hidden[i, active] = h[active]
            cells[i, active] = c[active]
        results.append(y)
        if len(results) == directions:
            x, results = np.concatenate(results, axis=2), []
    return [x, hidden, cells][: 2 + is_lstm] if attrs.get("state_outputs") else x


def rnn_case(shape, mode, state_size, num_layers, **attrs):
    attrs.update(mode=mode, state_size=state_size, num_layers=num_layers)
    steps, batch, features = shape
    shapes = matrix_shapes(features, **attrs)
    count = (
        sum(m * n for own in shapes for m, n in own) + len(shapes) * 2 * GATES[mode] * state_size
    )
    bound = state_size**-0.5
    inputs = [shape, uniform(count, -bound, bound), (len(shapes), batch, shapes[0][1][1])]
    inputs += [(len(shapes), batch, state_size)] * (mode == "lstm")
    inputs += [indices(batch, steps + 1, "int32")] * attrs.get("use_sequence_length", False)
    return Case(*inputs, **attrs)


EVERYTHING = {"bidirectional": True, "state_outputs": True, "use_sequence_length": True}
SMALL_GRU = {"mode": "gru", "state_size": 1, "num_layers": 1}

row(
    "RNN",
    rnn,
    rnn_case((5, 2, 3), "lstm", 19, 2),
    *[rnn_case((4, 5, 3), mode, 5, 3, **EVERYTHING) for mode in GATES],
    rnn_case((4, 5, 3), "lstm", 9, 2, projection_size=4, **EVERYTHING),
    rnn_case((4, 2, 3), "lstm", 5, 1, lstm_state_clip_min=-0.2, lstm_state_clip_max=0.3),
    rnn_case((1, 1, 1), "gru", 1, 2, p=0.5, state_outputs=True),
    large=rnn_case((35, 20, 200), "lstm", 200, 2),
    bad=[
        Case((2, 1, 1), (11,), (1, 1, 1), **SMALL_GRU),
        Case((2, 1, 1), (12,), (1, 2, 1), **SMALL_GRU),
        Case((2, 1), (12,), (1, 1, 1), **SMALL_GRU),
        Case(
            (2, 1, 1), (12,), (1, 1, 1), indices(1, 4, low=3), use_sequence_length=True, **SMALL_GRU
        ),
        rnn_case((2, 1, 1), "gru", 2, 1, projection_size=1),
        rnn_case((2, 1, 1), "lstm", 2, 1, lstm_state_clip_min=0),
        rnn_case((2, 1, 1), "lstm", 2, 1, p=2),
    ],
)
