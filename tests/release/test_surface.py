"""The release keeps working. surface.json describes it, and record_surface.py wrote that.

What the release exported or documented must stay, with compatible signatures. Any other public name must still import
from its old module, unless a file in removed/ lists it: one `phyip.module.name` or `phyip.module` a line.
"""

import json
from pathlib import Path

from phyip import cli, pretrain

from . import surface

HERE = Path(__file__).parent
RELEASE = json.loads((HERE / "surface.json").read_bytes())
# The defaults that have become None, which gives the released result wherever that was right. `vector` can also warn,
# `feature_axis` is taken from the model, and the audit chooses `draws`.
NOW_NONE = {
    "phyip:score": ["vector"],
    "phyip.adaptation:adapt": ["feature_axis"],
    "phyip.adaptation:compare": ["feature_axis"],
    "phyip.adaptation:removing": ["feature_axis"],
    "phyip:audit": ["feature_axis", "draws"],
}
for path, names in NOW_NONE.items():
    for parameter in RELEASE["objects"][path]["parameters"]:
        if parameter[0] in names:
            parameter[2] = "None"


def require_none(lines, remedy):
    assert not lines, "\n".join([remedy, *lines])


def test_exported_and_documented_objects_keep_their_paths_signatures_and_members():
    require_none(surface.breaks(RELEASE["objects"], surface.objects(RELEASE["objects"])), "These break the release:")


def test_commands_keep_their_flags():
    now = surface.commands(cli.main) | surface.commands(pretrain.main)
    require_none(surface.breaks(RELEASE["commands"], now), "These break the release's commands:")


def test_notebooks_keep_their_parameters_and_defaults():
    now = surface.notebooks(HERE.parents[1] / "notebooks")
    require_none(surface.breaks(RELEASE["notebooks"], now), "These break the release's notebooks:")


def test_every_other_public_name_imports_or_is_listed_as_removed():
    lines = [line for file in sorted(HERE.glob("removed/*.txt")) for line in file.read_text().splitlines()]
    removed = [name for line in lines if (name := line.partition("#")[0].strip())]
    require_none(
        surface.losses(RELEASE["defined"], RELEASE["promised"], removed),
        "Keep what moved importable from its old path, and list what was deleted in tests/release/removed/STUDY.txt:",
    )
