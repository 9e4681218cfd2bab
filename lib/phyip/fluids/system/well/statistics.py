"""A data set's `stats.yaml`, from which a model's normaliser comes."""

from collections.abc import Sequence

import fsspec
import numpy as np
import yaml

from phyip.arrays import Array
from phyip.errors import InputError

_REMEDY = "Fetch the data set's stats.yaml again, from The Well's repository or with the-well-download."


def _of_channels(table: dict[str, object], channels: Sequence[str]) -> Array:
    fields = dict.fromkeys(name if name in table else name.rpartition("_")[0] or name for name in channels)
    return np.concatenate([np.array(table[field], float).ravel() for field in fields]).reshape(len(channels))


def read_statistics(root: str, channels: Sequence[str]) -> dict[str, Array]:
    """Each channel's `mean`, its `std`, and the `std_delta` of its change between frames.

    Older copies of The Well have no `std_delta`, and `std` then stands for it.
    """
    path = f"{root}/stats.yaml"
    try:
        with fsspec.open(path, "rb") as file:
            tables = yaml.safe_load(file.read())
        tables = {"std_delta": tables["std"], **tables}
        found = {name: _of_channels(tables[name], channels) for name in ("mean", "std", "std_delta")}
    except FileNotFoundError:
        raise InputError(f"{path} is missing. {_REMEDY}") from None
    except KeyError as error:
        raise InputError(f"{path} has no entry for {error}. {_REMEDY}") from None
    except (yaml.YAMLError, TypeError, ValueError):
        raise InputError(
            f"{path} does not give a mean and std for {', '.join(channels)}. It may be a saved error page. {_REMEDY}"
        ) from None
    if not np.isfinite(list(found.values())).all() or min(found["std"].min(), found["std_delta"].min()) <= 0:
        raise InputError(f"{path} holds a number that is not finite, or a std that is not above 0. {_REMEDY}")
    return found
