"""What a profile needs, and the pretraining of all its backbones. torchrun launches it as `-m phyip.pretrain`."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from phyip import fluids, orbits
from phyip.distributed import Team
from phyip.errors import exit_status
from phyip.runs.scale import plan
from phyip.runs.scale.distributed import joined
from phyip.runs.scale.plan import Need
from phyip.runs.settings import Settings
from phyip.store import store_folder


def fluid_needs(settings: Settings, **parameters: Any) -> list[Need]:
    """What the fluids need, given the chapters' parameters."""
    given = {name: parameters[name] for name in ("well_path", "max_cells", "checkpoints") if name in parameters}
    return fluids.needs(fluids.choose(settings, **given))


def needs(settings: Settings, **parameters: Any) -> list[Need]:
    """What the orbits and the fluids need. The other studies need next to nothing."""
    return orbits.needs(orbits.with_long_step(settings)) + fluid_needs(settings, **parameters)


def _pretrain(options: argparse.Namespace) -> int:
    with joined(Settings(options.profile, device=options.device, retrain=options.retrain)) as settings:
        flows = fluids.choose(settings, options.well_path, max_cells=options.max_cells)
        *pretraining, _chapters = orbits.needs(orbits.with_long_step(settings))
        plan.require(pretraining + fluids.needs(flows, chapters=False), settings)
        orbits.pretrain_all(orbits.with_long_step(settings))
        fluids.pretrain_all(flows)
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
