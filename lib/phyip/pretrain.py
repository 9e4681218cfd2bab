"""What a profile needs, and the pretraining of all its backbones. torchrun launches it as `-m phyip.pretrain`."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from phyip.exits import exit_status
from phyip.fluids.models import needs as fluid_models
from phyip.fluids.system import cases
from phyip.orbits.models import backbones
from phyip.orbits.models.long_step import with_long_step
from phyip.orbits.models.needs import needs as orbit_needs
from phyip.runs.scale import plan
from phyip.runs.scale.distributed import Team, joined
from phyip.runs.scale.needs import Need
from phyip.runs.settings import Settings
from phyip.runs.store.cache import store_folder


def fluid_needs(settings: Settings, **parameters: Any) -> list[Need]:
    """What the fluids need, given the chapters' parameters."""
    given = {name: parameters[name] for name in ("well_path", "max_cells", "checkpoints") if name in parameters}
    return fluid_models.needs(cases.choose(settings, **given))


def needs(settings: Settings, **parameters: Any) -> list[Need]:
    """What the orbits and the fluids need. The other studies need next to nothing."""
    return orbit_needs(with_long_step(settings)) + fluid_needs(settings, **parameters)


def _pretrain(options: argparse.Namespace) -> int:
    with joined(Settings(options.profile, device=options.device, retrain=options.retrain)) as settings:
        flows = cases.choose(settings, options.well_path, max_cells=options.max_cells)
        *pretraining, _chapters = orbit_needs(with_long_step(settings))
        plan.require(pretraining + fluid_models.needs(flows, chapters=False), settings)
        backbones.pretrain_all(with_long_step(settings))
        fluid_models.pretrain_all(flows)
        if Team.current().leads:
            print(f"Every backbone is shipped or in {store_folder()}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    """Put every backbone that is not shipped into the store, and return the exit status."""
    parser = argparse.ArgumentParser(prog="python -m phyip.pretrain", description="Pretrain a profile's backbones.")
    parser.add_argument("--profile", default="laptop", help="smoke, laptop (default) or paper")
    parser.add_argument("--device", default="auto", help="auto (default), cpu or cuda")
    parser.add_argument("--retrain", action="store_true", help="pretrain even those that are shipped")
    parser.add_argument("--well-path", default="", metavar="DIR", help="real data sets of The Well")
    parser.add_argument("--max-cells", type=int, default=0, metavar="N", help="coarsen them to N cells an axis")
    options = parser.parse_args(arguments)
    return exit_status(lambda: _pretrain(options))


if __name__ == "__main__":
    sys.exit(main())
