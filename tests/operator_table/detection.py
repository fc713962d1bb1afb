import itertools

import numpy as np

from .row import Case, Input, fixed, row, uniform, zero_gradient

# float16 cannot keep scores and overlaps apart, so it would make other choices than the reference.
WIDE = ("float32", "float64")


def draw_boxes(rng, shape):
    corner = rng.uniform(0, 0.6, (*shape, 2))
    return np.concatenate([corner, corner + rng.uniform(0.1, 0.4, (*shape, 2))], -1)


def boxes(*shape):
    return Input(lambda rng, dtype: draw_boxes(rng, shape).astype(dtype))


def detections(*shape, classes=3):
    """Rows of class, score and box. The classes are halves, so that small steps keep them."""

    def draw(rng, dtype):
        ids, scores = rng.integers(0, classes, shape) + 0.5, rng.uniform(-0.2, 1, shape)
        columns = ids[..., None], scores[..., None], draw_boxes(rng, shape)
        return np.concatenate(columns, -1).astype(dtype)

    return Input(draw)


def labels(*counts):
    def draw(rng, dtype):
        result = np.full((len(counts), max(counts), 5), -1, dtype)
        for rows, count in zip(result, counts, strict=True):
            rows[:count] = np.c_[rng.integers(0, 3, count), draw_boxes(rng, (count,))]
        return result

    return Input(draw)


def corners(box, format="center"):
    center, half = box[..., :2], box[..., 2:] / 2
    return np.concatenate([center - half, center + half], -1) if format == "center" else box


def centered(box, format="corner"):
    low, high = box[..., :2], box[..., 2:]
    return np.concatenate([(low + high) / 2, high - low], -1) if format == "corner" else box


def box_iou(a, b, format="corner"):
    a, b = corners(a, format).reshape(*a.shape[:-1], *[1] * (b.ndim - 1), 4), corners(b, format)
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    shared = sides.clip(0).prod(-1)
    return shared / (centered(a)[..., 2:].prod(-1) + centered(b)[..., 2:].prod(-1) - shared)


def best_first(scores):
    return np.argsort(-scores, kind="stable")


def suppress(candidates, groups, threshold):
    clashes = (box_iou(candidates, candidates) > threshold) & (groups[:, None] == groups)
    kept = []
    for i in range(len(candidates)):
        if not clashes[i, kept].any():
            kept.append(i)
    return kept


def encode(anchors, targets):
    anchors, targets = centered(anchors), centered(targets)
    shift, zoom = targets[..., :2] - anchors[..., :2], targets[..., 2:] / anchors[..., 2:]
    return np.concatenate([shift / anchors[..., 2:], np.log(zoom)], -1)


def decode(anchors, offsets):
    center, size = np.split(centered(anchors), 2, -1)
    moved = center + offsets[..., :2] * size, size * np.exp(offsets[..., 2:])
    return corners(np.concatenate(moved, -1))


def box_nms(
    data,
    overlap_thresh=0.5,
    topk=None,
    id_index=-1,
    background_id=-1,
    in_format="corner",
    out_format="corner",
):
    result = np.full_like(data, -1)
    for index in np.ndindex(data.shape[:-2]):
        rows = data[index][best_first(data[index][:, 1])]
        rows = rows[(rows[:, 1] > 0) & (np.floor(rows[:, 0]) != background_id)][:topk]
        found = corners(rows[:, 2:], in_format)
        kept = suppress(found, np.floor(rows[:, 0]) * (id_index == 0), overlap_thresh)
        rows[:, 2:] = centered(found) if out_format == "center" else found
        result[index][: len(kept)] = rows[kept]
    return result


def bipartite_matching(data, threshold, is_ascend=False, topk=None):
    sign = -1 if is_ascend else 1
    of_rows, of_columns = np.full(data.shape[:-1], -1), np.full(data[..., 0, :].shape, -1)
    for index in np.ndindex(data.shape[:-2]):
        scores = sign * data[index]
        for _ in range(topk or len(scores)):
            i, j = np.unravel_index(scores.argmax(), scores.shape)
            if scores[i, j] > sign * threshold:
                of_rows[index][i], of_columns[index][j] = j, i
                scores[i] = scores[:, j] = -np.inf
    return [of_rows, of_columns]


def box_encode(samples, matches, anchors, refs, means, stds):
    targets = np.take_along_axis(refs, matches.astype(int)[..., None], 1)
    mask = (samples > 0.5)[..., None] * np.ones(4)
    return [(encode(anchors, targets) - means) / stds * mask, mask]


def box_decode(data, anchors, std0=1, std1=1, std2=1, std3=1, clip=np.inf, format="center"):
    offsets = np.minimum(data * [std0, std1, std2, std3], [np.inf, np.inf, clip, clip])
    return decode(corners(anchors, format), offsets)


def multibox_prior(x, sizes, ratios, clip=False, steps=None, offsets=(0.5, 0.5)):
    height, width = x.shape[2:]
    step_y, step_x = steps or (1 / height, 1 / width)
    kinds = [(size, ratios[0]) for size in sizes] + [(sizes[0], ratio) for ratio in ratios[1:]]
    anchors = [
        [
            (j + offsets[1]) * step_x,
            (i + offsets[0]) * step_y,
            s * r**0.5 * height / width,
            s / r**0.5,
        ]
        for i, j, (s, r) in itertools.product(range(height), range(width), kinds)
    ]
    result = corners(np.array([anchors]))
    return result.clip(0, 1) if clip else result


def multibox_target(
    anchors, label, predictions, overlap_threshold, negative_mining_ratio=0, **attrs
):
    anchors = anchors[0]
    offsets, mask = np.zeros((2, len(label), len(anchors), 4))
    classes = np.full(mask.shape[:2], -1.0)
    for n, objects in enumerate(label):
        objects = objects[objects[:, 0] >= 0]
        if not len(objects):
            continue
        overlaps = box_iou(anchors, objects[:, 1:])
        match = bipartite_matching(overlaps, 1e-6)[0]
        match = np.where(
            (match < 0) & (overlaps.max(1) > overlap_threshold), overlaps.argmax(1), match
        )
        positive = match >= 0
        negatives = np.flatnonzero(~positive)
        if negative_mining_ratio:
            background = np.exp(predictions[n, 0]) / np.exp(predictions[n]).sum(0)
            hardest = [
                i for i in np.argsort(background) if i in negatives and overlaps[i].max() < 0.5
            ]
            fewest = attrs.get("minimum_negative_samples", 0)
            negatives = hardest[: max(int(positive.sum() * negative_mining_ratio), fewest)]
        classes[n, negatives], classes[n, positive] = 0, objects[match[positive], 0] + 1
        mask[n, positive] = 1
        offsets[n] = encode(anchors, objects[match, 1:]) / [0.1, 0.1, 0.2, 0.2] * mask[n]
    return [offsets.reshape(len(label), -1), mask.reshape(len(label), -1), classes]


def multibox_detection(
    chances, offsets, anchors, threshold, background_id=0, nms_topk=None, force_suppress=False
):
    chances = np.delete(chances, background_id, 1)
    found = decode(anchors, offsets.reshape(len(offsets), -1, 4) * [0.1, 0.1, 0.2, 0.2]).clip(0, 1)
    result = np.full((*found.shape[:2], 6), -1.0)
    for n, image in enumerate(chances):
        rows = np.c_[image.argmax(0), image.max(0), found[n]][best_first(image.max(0))]
        rows = rows[rows[:, 1] >= threshold][:nms_topk]
        kept = suppress(rows[:, 2:], rows[:, 0] * (not force_suppress), 0.5)
        result[n, : len(rows), 1:], result[n, kept, 0] = rows[:, 1:], rows[kept, 0]
    return result


def proposal(chances, offsets, info, scales, ratios, iou_loss=False, **attrs):
    """For a stride of 16, and feature maps that lie within the image."""
    widths = {ratio: round((256 // ratio) ** 0.5) for ratio in ratios}
    cells = itertools.product(*map(range, chances.shape[2:]), ratios, scales)
    anchors = [
        [16 * x + 8, 16 * y + 8, widths[r] * s, round(widths[r] * r) * s] for y, x, r, s in cells
    ]
    anchors, inclusive = corners(np.array(anchors, float)), np.array([0, 0, 1, 1])
    regions, scores = [], []
    for n, (height, width, _) in enumerate(info):
        moves = offsets[n].transpose(1, 2, 0).reshape(-1, 4)
        found = (anchors + moves if iou_loss else decode(anchors, moves)) - inclusive
        found = found.clip(0, np.tile([width - 1, height - 1], 2))
        score = np.split(chances[n], 2)[1].transpose(1, 2, 0).ravel()
        order = best_first(score)[: attrs["rpn_pre_nms_top_n"]]
        kept = order[suppress(found[order] + inclusive, 0 * order, attrs["threshold"])]
        kept = np.resize(kept, attrs["rpn_post_nms_top_n"])
        regions.append(np.insert(found[kept], 0, n, 1))
        scores.append(score[kept, None])
    return [np.concatenate(regions), np.concatenate(scores)]


row(
    "_contrib_box_nms",
    box_nms,
    Case(detections(2, 40), overlap_thresh=0.3),
    Case(detections(300), id_index=0, background_id=1),
    Case(detections(2, 1, 20), topk=9, in_format="center"),
    Case(detections(20), out_format="center"),
    large=Case(detections(2, 5000, classes=20), id_index=0, topk=2000),
    bad=[Case((4, 5)), Case((6,)), Case((4, 6), score_index=3), Case((4, 6), id_index=6)],
    dtypes=WIDE,
)
row(
    "_contrib_box_iou",
    box_iou,
    Case(boxes(3), boxes(2, 19)),
    Case(boxes(2, 3), boxes(5), format="center"),
    large=Case(boxes(8000), boxes(30)),
    bad=[Case((2, 3), (4, 4))],
    gradient=zero_gradient,
)
row(
    "_contrib_bipartite_matching",
    bipartite_matching,
    Case((2, 5, 7), threshold=0.3),
    Case((400, 3), threshold=0.9, is_ascend=True),
    Case((6, 6), threshold=-1, topk=2),
    large=Case((4, 8000, 10), threshold=0),
    bad=[Case((5,), threshold=0)],
    gradient=zero_gradient,
)
UNITS = fixed([0.1, 0, 0, 0.2]), fixed([0.1, 0.1, 0.2, 0.2])
row(
    "_contrib_box_encode",
    box_encode,
    Case(
        fixed([[1, 0, 1], [-1, 1, 1]]),
        fixed([[1, -1, 0], [0, 1, 1]]),
        boxes(2, 3),
        boxes(2, 2),
        *UNITS,
    ),
    large=Case((4, 8000), uniform((4, 8000), 0, 9), boxes(4, 8000), boxes(4, 10), *UNITS),
    bad=[
        Case(fixed([[1]]), fixed([[match]]), boxes(1, 1), boxes(1, 2), *UNITS) for match in (-1, 2)
    ],
    gradient=lambda heads, *inputs: zero_gradient(heads, *inputs[2:4]),
)
row(
    "_contrib_box_decode",
    box_decode,
    Case((2, 5, 4), boxes(1, 5), std0=0.1, std3=0.3),
    Case((2, 5, 4), boxes(1, 5), clip=0.2, format="corner"),
    large=Case((4, 8000, 4), boxes(1, 8000)),
    bad=[Case((2, 5, 4), boxes(1, 4))],
    gradient=zero_gradient,
)
row(
    "_contrib_MultiBoxPrior",
    multibox_prior,
    Case((1, 2, 3, 4), sizes=(0.3, 0.9), ratios=(1, 2, 0.5), clip=True),
    Case((2, 1, 2, 3), sizes=(0.5,), ratios=(2,), steps=(0.2, 0.3), offsets=(0.1, 0.7)),
    large=Case((1, 8, 64, 64), sizes=(0.3, 0.9), ratios=(1, 2, 0.5)),
    bad=[Case((3, 4)), Case((1, 1, 2, 2), sizes=()), Case((1, 1, 2, 2), steps=(1, -1))],
    gradient=zero_gradient,
)
SCENES = boxes(1, 40), labels(3, 0, 1), (3, 4, 40)
row(
    "_contrib_MultiBoxTarget",
    multibox_target,
    Case(*SCENES, overlap_threshold=0.3),
    Case(*SCENES, overlap_threshold=0.4, negative_mining_ratio=2, minimum_negative_samples=5),
    large=Case(boxes(1, 8000), labels(9, 3, 5, 2), (4, 21, 8000), negative_mining_ratio=3),
    bad=[Case(boxes(1, 4), labels(1), (1, 3, 5)), Case(boxes(1, 4), (1, 2, 4), (1, 3, 4))],
    dtypes=WIDE,
    gradient=zero_gradient,
)
PREDICTIONS = (2, 4, 40), (2, 160), boxes(1, 40)
row(
    "_contrib_MultiBoxDetection",
    multibox_detection,
    Case(*PREDICTIONS, threshold=0.2),
    Case(*PREDICTIONS, threshold=0.1, background_id=2, nms_topk=25, force_suppress=True),
    large=Case((2, 21, 8000), (2, 32000), boxes(1, 8000), nms_topk=400),
    bad=[Case((2, 4, 5), (2, 16), boxes(1, 5)), Case(*PREDICTIONS, background_id=4)],
    dtypes=WIDE,
    gradient=zero_gradient,
)
RPN = {"scales": (1, 2), "ratios": (0.5, 1, 2), "rpn_min_size": 0, "output_score": True}
RPN |= {"rpn_pre_nms_top_n": 30, "threshold": 0.4}
for name, batch in ("Proposal", 1), ("MultiProposal", 2):
    maps = (batch, 12, 3, 4), (batch, 24, 3, 4), Input(fixed([[48, 64, 1]] * batch).draw)
    row(
        f"_contrib_{name}",
        proposal,
        Case(*maps, rpn_post_nms_top_n=5, **RPN),
        Case(*maps, rpn_post_nms_top_n=40, iou_loss=True, **RPN),
        large=Case((batch, 24, 38, 50), (batch, 48, 38, 50), fixed([[600, 800, 1]] * batch)),
        bad=[Case(*maps), Case(*maps, rpn_post_nms_top_n=0, **RPN)],
        dtypes=WIDE,
        gradient=zero_gradient,
    )
