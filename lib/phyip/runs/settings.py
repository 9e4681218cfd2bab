"""The settings that every chapter takes: profile, seed and device."""

from dataclasses import dataclass
from typing import TypeVar

from phyip.errors import InputError, require_choice, require_switch
from phyip.machine import describe_gpus, devices

Size = TypeVar("Size")

PROFILES = ("smoke", "laptop", "paper")


@dataclass(frozen=True)
class Settings:
    """How a chapter runs.

    Attributes:
        profile: A set of sizes. The code path is the same for all.
        seed: Seeds the data, the probes, the controls and the fine-tuning.
        device: `auto` becomes `cuda` if there is a GPU that torch can use, and `cpu` otherwise.
        retrain: Pretrain the backbones instead of loading the shipped ones.
    """

    profile: str = "laptop"
    seed: int = 0
    device: str = "auto"
    retrain: bool = False

    def __post_init__(self) -> None:
        require_choice("profile", self.profile, PROFILES)
        if str(self.device).partition(":")[0] == "cuda" and self.device not in devices():
            raise InputError(
                f"The device {self.device} is not available: {describe_gpus()}. Choose from: {', '.join(devices())}."
            )
        require_choice("device", self.device, devices())
        if type(self.seed) is not int or not 0 <= self.seed < 2**31:
            raise InputError(f"The seed must be a whole number from 0 to {2**31 - 1}, not {self.seed!r}.")
        require_switch("retrain", self.retrain)
        if self.device == "auto":
            object.__setattr__(self, "device", "cuda" if "cuda" in devices() else "cpu")

    @property
    def mixed_precision(self) -> bool:
        """Whether this profile pretrains in bfloat16. Only `paper` does."""
        return self.profile == "paper"

    def pick(self, *, smoke: Size, laptop: Size, paper: Size | None = None) -> Size:
        """The size for this profile. Without a size of its own, `paper` takes the laptop's."""
        return {"smoke": smoke, "laptop": laptop, "paper": laptop if paper is None else paper}[self.profile]
