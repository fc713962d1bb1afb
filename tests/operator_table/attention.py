import numpy as np

from .row import Case, row


def slot(x, heads, count, position):
    return x.reshape(*x.shape[:2], heads, count, -1)[:, :, :, position]


def scores(queries, keys):
    products = np.einsum("qbhd,kbhd->bhqk", queries, keys) / np.sqrt(keys.shape[-1])
    return products.reshape(-1, len(queries), len(keys))


def weighted(values, attention):
    attention = attention.reshape(*values.shape[1:3], *attention.shape[1:])
    result = np.einsum("bhqk,kbhd->qbhd", attention, values)
    return result.reshape(*result.shape[:2], -1)


row(
    "_contrib_interleaved_matmul_selfatt_qk",
    lambda x, heads: scores(slot(x, heads, 3, 0), slot(x, heads, 3, 1)),
    Case((7, 2, 30), heads=2),
    large=Case((128, 4, 2304), heads=12),
    bad=[Case((7, 2, 30), heads=4), Case((7, 2, 30), heads=0)],
)
row(
    "_contrib_interleaved_matmul_selfatt_valatt",
    lambda x, attention, heads: weighted(slot(x, heads, 3, 2), attention),
    Case((7, 2, 30), (4, 7, 7), heads=2),
    large=Case((128, 4, 2304), (48, 128, 128), heads=12),
    bad=[Case((7, 2, 30), (4, 7, 6), heads=2)],
)
row(
    "_contrib_interleaved_matmul_encdec_qk",
    lambda queries, x, heads: scores(slot(queries, heads, 1, 0), slot(x, heads, 2, 0)),
    Case((3, 2, 10), (7, 2, 20), heads=2),
    large=Case((100, 4, 768), (128, 4, 1536), heads=12),
    bad=[Case((3, 2, 10), (7, 2, 24), heads=2), Case((3, 2, 10), (7, 3, 20), heads=2)],
)
row(
    "_contrib_interleaved_matmul_encdec_valatt",
    lambda x, attention, heads: weighted(slot(x, heads, 2, 1), attention),
    Case((7, 2, 20), (4, 3, 7), heads=2),
    large=Case((128, 4, 1536), (48, 100, 128), heads=12),
    bad=[Case((7, 2, 20), (2, 3, 7), heads=2)],
)
