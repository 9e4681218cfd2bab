"""Import torchvision beside any build of torch. timm and transformers import it wherever it is installed."""

import importlib
import sys
from types import ModuleType

import torch

# torchvision registers shape rules for these even when its compiled extension, which declares them, has not loaded.
OPERATORS = ("torchvision::nms", "torchvision::qnms")
SCHEMA = "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor"


def import_torchvision() -> ModuleType:
    """torchvision, even where it was built for CUDA and torch was not.

    Its compiled operators then raise an error when called. They are for object detection, and no model here uses them.
    """
    try:
        return importlib.import_module("torchvision")
    except RuntimeError as error:
        if f"operator {OPERATORS[0]} does not exist" not in str(error):
            raise
    for name in [name for name in sys.modules if name.startswith("torchvision.")]:
        del sys.modules[name]
    for operator in OPERATORS:
        torch.library.define(operator, SCHEMA)
    return importlib.import_module("torchvision")
