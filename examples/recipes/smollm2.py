"""A language model that is given a damped oscillator as text: 10 numbers, one for every twelfth step."""

import phyip
from phyip import foundation
from phyip.audited import Row


def row(seed=0):
    model, tokeniser = foundation.language_model()

    def batches(split, count):
        pairs = foundation.draw("oscillator", split, count, seed).batches("damping rate", size=10)
        texts = [(foundation.as_text(past[:, -120:], 12), damping) for past, damping in pairs]
        return [(tokeniser(text, padding=True, return_tensors="pt"), damping) for text, damping in texts]

    tests = {split: batches(split, 40) for split in foundation.TESTS}
    layers = [f"layers.{block}" for block in range(4, 30, 5)]
    report = phyip.audit(model, batches("train", 100), tests, layers, draws=4, seed=seed)
    source = foundation.SOURCES["SmolLM2"]
    return Row.of(report, source.name, "oscillator as text", "damping rate", credit=source.credit, weights=model)
