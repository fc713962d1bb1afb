"""Reading, cropping and augmenting images of shape (height, width, channels)."""

from . import detection, image
from . import detection as det
from .detection import *
from .image import *
