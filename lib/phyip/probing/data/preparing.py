"""From a batch as its user holds it to one that lines up with a layer's tokens."""

from collections.abc import Callable, Sequence

from torch import nn

from phyip.probing.data.batches import Batch
from phyip.probing.data.patches import patched, require_patch
from phyip.probing.data.tokens import without_padding
from phyip.probing.features.hugging_face import hub_models
from phyip.probing.features.naming import find_layers


def preparing(model: nn.Module, layers: str | Sequence[str] | None, patch: int | None) -> Callable[[Batch], Batch]:
    """What to do to each batch: nothing, unless there are patches or the model is Hugging Face's."""
    require_patch(patch)
    names = find_layers(model, "*" if layers is None else layers) if hub_models(model) else []
    # With patches, a tokeniser's masks are of steps, so a slice of the layer's tokens does not apply to them.
    names = [name.partition("[")[0] for name in names] if patch else names

    def prepare(batch: Batch) -> Batch:
        batch = without_padding(model, names, batch)
        return patched(batch, patch) if patch else batch

    return prepare
