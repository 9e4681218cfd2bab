"""Import The Well's models beside any build of torch. They import timm, which imports torchvision."""

import importlib
import warnings
from types import ModuleType

from phyip.vision import import_torchvision as import_torchvision


def import_models() -> ModuleType:
    """`the_well.benchmark.models`. Importing it takes several seconds."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        import_torchvision()
        return importlib.import_module("the_well.benchmark.models")
