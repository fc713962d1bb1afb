import numpy as np

from .row import NUMBERS, Case, Input, positive, row


def flipped(x):
    return x.swapaxes(-1, -2)


def regular(*shape):
    """Well-conditioned, as are its triangles, and with eigenvalues that lie apart."""
    n = shape[-1]
    diagonal = np.diag(np.linspace(1.5, 4, n))
    return Input(lambda rng, dtype: (rng.uniform(-1, 1, shape) / n + diagonal).astype(dtype))


def shuffled(*shape):
    """Well-conditioned, with a determinant near 1, and in need of pivoting."""
    n = shape[-1]

    def draw(rng, dtype):
        return (rng.uniform(-1, 1, shape) / (n + 1) + np.eye(n)[rng.permutation(n)]).astype(dtype)

    return Input(draw)


def triangle(a, lower):
    return np.tril(a) if lower else np.triu(a)


def gemm(a, b, c=0, transpose_a=False, transpose_b=False, alpha=1, beta=1, axis=-2):
    a, b = np.moveaxis(a, axis, -2), np.moveaxis(b, axis, -2)
    product = (flipped(a) if transpose_a else a) @ (flipped(b) if transpose_b else b)
    return alpha * np.moveaxis(product, -2, axis) + beta * c


def with_triangle(prepare):
    def reference(a, b, transpose=False, rightside=False, lower=True, alpha=1):
        a = prepare(triangle(a, lower))
        a = flipped(a) if transpose else a
        return alpha * (b @ a if rightside else a @ b)

    return reference


def syrk(a, transpose=False, alpha=1):
    return alpha * (flipped(a) @ a if transpose else a @ flipped(a))


def potrf(a, lower=True):
    return np.linalg.cholesky(a) if lower else flipped(np.linalg.cholesky(flipped(a)))


def potri(a, lower=True):
    return np.linalg.inv(syrk(triangle(a, lower), transpose=not lower))


def gelqf(a):
    return [flipped(factor) for factor in np.linalg.qr(flipped(a))]


def syevd(a):
    values, columns = np.linalg.eigh(a)
    rows = flipped(columns)
    largest = np.take_along_axis(rows, np.abs(rows).argmax(-1)[..., None], -1)
    return [rows * np.sign(largest), values]


def symmetric_gradient(reference):
    """Moves each element together with its mirror image, by differences of the fourth order."""

    def gradient(heads, a, **attrs):
        def measure(moved):
            outputs = reference(moved, **attrs)
            outputs = outputs if isinstance(outputs, list) else [outputs]
            return sum(np.vdot(y, head) for y, head in zip(outputs, heads, strict=True))

        result, step = np.zeros_like(a), 2e-4
        for place in np.ndindex(a.shape):
            move = np.zeros_like(a)
            move[place] = step / 2
            move = move + flipped(move)
            near, far = (measure(a + k * move) - measure(a - k * move) for k in (1, 2))
            result[place] = (8 * near - far) / (12 * step)
        return [result]

    return gradient


def places(n, is_triangle, offset=0, lower=True):
    rows, columns = np.tril_indices(n, -abs(offset))
    chosen = is_triangle | (rows - columns == abs(offset))
    is_lower = offset < 0 or (offset == 0 and lower)
    return ..., *(rows[chosen], columns[chosen])[:: 1 if is_lower else -1]


def extract(is_triangle):
    return lambda a, **attrs: a[places(a.shape[-1], is_triangle, **attrs)]


def make(is_triangle):
    def reference(a, **attrs):
        n = next(n for n in range(20) if len(places(n, is_triangle, **attrs)[1]) == a.shape[-1])
        result = np.zeros((*a.shape[:-1], n, n), a.dtype)
        result[places(n, is_triangle, **attrs)] = a
        return result

    return reference


NOT_SQUARE = [Case((2, 3)), Case((3,))]
ZEROS = Input(lambda _, dtype: np.zeros((2, 3, 3), dtype))
LARGE = regular(256, 256)

row(
    "_linalg_gemm",
    gemm,
    Case((3, 4), (4, 5), (3, 5)),
    Case((2, 4, 3), (2, 5, 4), (2, 3, 5), transpose_a=True, transpose_b=True, alpha=2, beta=-0.5),
    Case((3, 2, 6, 4), (4, 2, 6, 5), (3, 2, 6, 5), axis=0),
    large=Case((256, 256), (256, 256), (256, 256), alpha=2, beta=0.5),
    bad=[Case((3, 4), (4, 5), (3, 1)), Case((3, 4), (3, 4), (3, 4))],
)
row(
    "_linalg_gemm2",
    gemm,
    Case((2, 3, 4), (2, 4, 5)),
    Case((4, 2, 3), (4, 2, 5), transpose_a=True, alpha=-1.5, axis=-3),
    large=Case((256, 256), (256, 256)),
    bad=[Case((2, 3, 4), (4, 5)), Case((2, 3, 4), (1, 4, 5)), Case((3, 3), (3, 3), axis=1)],
)
for name, prepare in ("_linalg_trmm", np.asarray), ("_linalg_trsm", np.linalg.inv):
    row(
        name,
        with_triangle(prepare),
        Case(regular(2, 3, 3), (2, 3, 4)),
        Case(regular(37, 37), (37, 19), lower=False, alpha=-2),
        Case(regular(37, 37), (37, 1), transpose=True),
        Case(regular(2, 18, 18), (2, 5, 18), rightside=True),
        Case(regular(4, 4), (3, 4), rightside=True, transpose=True, lower=False, alpha=0.5),
        large=Case(LARGE, (256, 256)),
        bad=[Case((3, 3), (2, 3)), Case((2, 3), (3, 3)), Case((2, 3, 3), (3, 3))],
    )
row(
    "_linalg_syrk",
    syrk,
    Case((3, 5)),
    Case((2, 3, 5), transpose=True, alpha=0.5),
    large=Case((256, 256)),
    bad=[Case((3,))],
)
row(
    "_linalg_potrf",
    potrf,
    Case(regular(2, 3, 3)),
    Case(regular(19, 19), lower=False),
    gradient=symmetric_gradient(potrf),
    large=Case(LARGE),
    bad=[*NOT_SQUARE, Case(ZEROS)],
)
row(
    "_linalg_potri",
    potri,
    Case(regular(2, 3, 3)),
    Case(regular(19, 19), lower=False),
    large=Case(LARGE),
    bad=NOT_SQUARE,
)
row(
    "_linalg_gelqf",
    gelqf,
    Case(regular(2, 3, 3)),
    Case((11, 37)),
    large=Case(LARGE),
    bad=[Case((3, 2)), Case((3,))],
)
row(
    "_linalg_syevd",
    syevd,
    Case(regular(2, 3, 3)),
    Case(regular(9, 9)),
    gradient=symmetric_gradient(syevd),
    large=Case((256, 256)),
    bad=NOT_SQUARE,
)
for name, reference, refused in (
    ("_linalg_inverse", np.linalg.inv, [Case(ZEROS)]),
    ("_linalg_det", np.linalg.det, []),
    ("_linalg_slogdet", np.linalg.slogdet, []),
):
    row(
        name,
        reference,
        Case(shuffled(2, 3, 3)),
        Case(shuffled(37, 37)),
        large=Case(shuffled(256, 256)),
        bad=NOT_SQUARE + refused,
    )
row(
    "_linalg_sumlogdiag",
    lambda a: np.log(a.diagonal(0, -2, -1)).sum(-1),
    Case(positive((2, 3, 3))),
    Case(positive((4, 4))),
    large=Case(positive((64, 64, 64))),
    bad=NOT_SQUARE,
)
row(
    "_linalg_extractdiag",
    extract(False),
    Case((2, 3, 3)),
    Case((4, 4), offset=-2),
    dtypes=NUMBERS,
    large=Case((64, 64, 64)),
    bad=[*NOT_SQUARE, Case((3, 3), offset=3)],
)
row(
    "_linalg_makediag",
    make(False),
    Case((2, 3)),
    Case((4,), offset=2),
    dtypes=NUMBERS,
    large=Case((64, 64)),
    bad=[Case((3,), offset=2**40)],
)
row(
    "_linalg_extracttrian",
    extract(True),
    Case((2, 3, 3)),
    Case((4, 4), lower=False),
    Case((4, 4), offset=1),
    dtypes=NUMBERS,
    large=Case((64, 64, 64)),
    bad=[*NOT_SQUARE, Case((3, 3), offset=-3)],
)
row(
    "_linalg_maketrian",
    make(True),
    Case((2, 6)),
    Case((10,), lower=False),
    Case((3,), offset=-2, lower=False),
    dtypes=NUMBERS,
    large=Case((64, 2080)),
    bad=[Case((4,))],
)
