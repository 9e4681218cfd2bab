"""The raw input that a conditional probe reads beside a layer (Hewitt et al. 2021)."""

import numpy as np
import torch
from torch import Tensor

from phyip.probing.data.samples import Samples
from phyip.probing.features.sources import Source

# A wider form is stood in for by the raw-input probe's prediction, since it would cost more than the layer.
WIDEST_CONTEXT = 256


class Context:
    """For each target, the form of the input that read it best.

    Attributes:
        columns: Where each target's form lies among the rows that `read` gives.
    """

    def __init__(self, raw: Source | None, targets: list[str]) -> None:
        self._raw, self.columns, self.width = raw, dict[str, slice](), 0
        self._parts: dict[tuple[str, str | None], slice] = {}
        for target in targets if raw and raw.widths else ():
            assert raw
            form = raw.ranked(target)[0]
            wide = raw.widths[form] > WIDEST_CONTEXT
            if (part := (form, target if wide else None)) not in self._parts:
                width = len(raw.fits[target][form].probe.bias) if wide else raw.widths[form]
                self._parts[part], self.width = slice(self.width, self.width + width), self.width + width
            self.columns[target] = self._parts[part]

    def forms(self, samples: Samples) -> dict[str, Tensor]:
        """Every form of the input, for the samples that count."""
        return self._raw.read(samples) if self._raw else {}

    def rows(self, samples: Samples, forms: dict[str, Tensor]) -> Tensor | None:
        """The context among `forms`, or None if a test split lacks a form that it needs."""
        parts = [torch.from_numpy(np.zeros((samples.kept.sum(), 0), np.float32))]
        for form, target in self._parts:
            if form not in forms or self._raw is None:
                return None
            fit = None if target is None else self._raw.fits[target][form]
            parts.append(forms[form] if fit is None else torch.from_numpy(fit.predict(forms[form])))
        return torch.cat(parts, 1)
