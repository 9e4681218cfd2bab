"""Which tokens of a Hugging Face model's layer count, by the masks that its tokeniser gave."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from phyip.arrays import Array, spread, to_numpy
from phyip.errors import InputError
from phyip.probing.data.batches import Batch
from phyip.probing.features.hugging_face import hub_models
from phyip.probing.features.naming import resolve

IN_ENCODER = re.compile(r"(^|\.)encoder($|[.\[])")


def token_mask(model: nn.Module, layer: str, inputs: Any) -> Array | None:
    """True at the layer's tokens that are neither padding nor special. None if the inputs do not say."""
    if not (isinstance(inputs, Mapping) and (parts := hub_models(model))):
        return None
    decoding = getattr(parts[0].config, "is_encoder_decoder", False) and not IN_ENCODER.search(layer)
    counting = {"decoder_attention_mask": True} if decoding else {"attention_mask": True, "special_tokens_mask": False}
    masks = [(to_numpy(inputs[key]) != 0) == on for key, on in counting.items() if np.ndim(inputs.get(key, 0)) == 2]
    if not masks:
        # Unpadded, a decoder's tokens all count. Saying so keeps the encoder's mask from being taken for theirs.
        ids = inputs.get("decoder_input_ids", inputs.get("labels", 0)) if decoding else 0
        masks = [to_numpy(ids) != -100] if np.ndim(ids) == 2 else []
    mask = np.all(masks, 0) if masks else None
    for step in resolve(model, layer)[1].steps:
        if mask is not None and isinstance(step, tuple) and len(step) > 1 and ... not in step[:2]:
            mask = mask[:, step[1]] if isinstance(step[1], slice) else None
    return mask


def both(own: Any, tokens: Array | None) -> Any:
    """A batch's own mask, less the tokens that do not count. One of another shape is left as it is."""
    if own is None or tokens is None:
        return tokens if own is None else own
    values = to_numpy(own)
    if values.shape[:2] != tokens.shape[: values.ndim]:
        return own
    shape = max(values.shape, tokens.shape, key=len)
    return spread(values, shape) * spread(tokens, shape)


def without_padding(model: nn.Module, layers: Sequence[str], batch: Batch) -> Batch:
    """The batch with the one mask that `layers` share."""
    masks = {layer: mask for layer in layers if (mask := token_mask(model, layer, batch.inputs)) is not None}
    if all(mask.all() for mask in masks.values()):
        return batch
    (first, mask), *others = masks.items()
    for layer, other in others:
        if not np.array_equal(mask, other):
            raise InputError(
                f"Layers {first!r} and {layer!r} have different tokens, so no one mask of padding suits both. "
                "Name the layers of one stack at a time, as in 'encoder.block.*', and slice them alike."
            )
    return replace(batch, mask=both(batch.mask, mask))
