"""The Well's architectures as forecasters, their pretraining, and their published checkpoints."""

from typing import TYPE_CHECKING

from phyip.exports import lazily

if TYPE_CHECKING:
    from phyip.fluids.models.forecaster import ARCHITECTURES, Anatomy, Forecaster, build_network, network_class, vrmse

__all__, __getattr__, __dir__ = lazily(__name__)
