"""Programs on GluonCV. Each returns a list of arrays."""

import random
from functools import partial

import mxnet as mx
import numpy as np
from gluoncv import loss, model_zoo
from gluoncv.data.transforms import presets
from mxnet import autograd, gluon, nd
from seeding import generator, images, seeded

NO_BASE = {"pretrained_base": False}  # or it would be downloaded
BOXES = np.array([[20, 30, 110, 140, 3], [90, 10, 150, 70, 11]], np.float32)


def predict(name, size, options, folder):
    """Whichever library comes second reads the weights that the first one saved."""
    net, weights = model_zoo.get_model(name, **options), folder / f"{name}.params"
    is_saved = weights.exists()
    net.load_parameters(str(weights)) if is_saved else seeded(net)
    net.hybridize()
    outputs = net(images(1, 3, *size))
    if not is_saved:
        net.save_parameters(str(weights))
    return outputs if isinstance(outputs, (list, tuple)) else [outputs]


def training_batch(transform):
    """Two augmented copies of one picture, with their targets."""
    random.seed(0)
    np.random.seed(0)
    picture = nd.array(generator("picture").integers(0, 256, (160, 160, 3)), dtype="uint8")
    samples = [transform(picture, BOXES.copy()) for _ in range(2)]
    return [nd.stack(*map(nd.array, column)) for column in zip(*samples, strict=True)]


def step(net, batch_losses):
    """The losses before and after one step, and the norm of each gradient."""
    params = [p for p in net.collect_params().values() if p.grad_req != "null"]
    net.hybridize(static_alloc=True, static_shape=True)
    trainer = gluon.Trainer(params, "sgd", {"learning_rate": 1e-7, "momentum": 0.9})
    with autograd.record():
        before = batch_losses()
        autograd.backward(before)
    gradient_norms = nd.concat(*[p.grad().norm() for p in params], dim=0)
    trainer.step(1)
    with autograd.record():
        after = batch_losses()
    return [*before, gradient_norms, *after]


# These avoid MobileNet, whose float32 gradients in MXNet are 1e-3 away from its own float64 ones.
def train_ssd(folder):
    net = seeded(model_zoo.get_model("ssd_512_resnet18_v1_voc", **NO_BASE))
    with autograd.train_mode():
        anchors = net(nd.zeros((1, 3, 300, 300)))[2]
    _, classes, boxes = training_batch(presets.ssd.SSDDefaultTrainTransform(300, 300, anchors))
    multibox = loss.SSDMultiBoxLoss()

    def losses():
        return multibox(*net(images(2, 3, 300, 300))[:2], classes, boxes)[0]

    return [classes, boxes, *step(net, losses)]


def train_yolo(folder):
    net = seeded(model_zoo.get_model("yolo3_darknet53_voc", **NO_BASE))
    _, *targets, boxes = training_batch(presets.yolo.YOLO3DefaultTrainTransform(160, 160, net))

    def losses():
        return list(net(images(2, 3, 160, 160), boxes, *targets))

    return [*targets, *step(net, losses)]


def export_detector(folder):
    from gluoncv.utils import export_block

    net, path = seeded(model_zoo.get_model("yolo3_mobilenet0.25_voc", **NO_BASE)), folder / "yolo"
    export_block(str(path), net, data_shape=(128, 128, 3), ctx=mx.cpu())
    again = gluon.SymbolBlock.imports(f"{path}-symbol.json", "data", f"{path}-0000.params")
    return again(images(1, 128, 128, 3) * 60 + 120)


NETWORKS = [
    ("resnet18_v1b", (64, 64), {}),
    ("mobilenetv3_small", (64, 64), {}),
    ("resnest14", (64, 64), {}),
    ("ssd_300_mobilenet0.25_voc", (300, 300), NO_BASE),
    ("yolo3_mobilenet0.25_voc", (128, 128), NO_BASE),
    ("center_net_resnet18_v1b_dcnv2_voc", (128, 128), NO_BASE),
    ("mask_rcnn_resnet18_v1b_coco", (96, 96), {**NO_BASE, "rpn_test_post_nms": 12}),
    ("fcn_resnet50_voc", (64, 64), {**NO_BASE, "crop_size": 64}),
    ("psp_resnet50_ade", (64, 64), {**NO_BASE, "crop_size": 64}),
    ("deeplab_resnet50_ade", (64, 64), {**NO_BASE, "crop_size": 64}),
    ("simple_pose_resnet18_v1b", (128, 96), NO_BASE),
    ("mobile_pose_mobilenetv3_small", (128, 96), NO_BASE),
]
PROGRAMS = {network[0]: partial(predict, *network) for network in NETWORKS}
PROGRAMS |= {program.__name__: program for program in (train_ssd, train_yolo, export_detector)}
