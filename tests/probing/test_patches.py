import numpy as np
import pytest
import torch
from torch import nn

import phyip
from phyip.runs import seeded

PATCH = 4


class Patcher(nn.Module):
    """Each token holds the steps of its patch and their squares. With `ahead`, it also holds the next patch."""

    def __init__(self, ahead=False):
        super().__init__()
        self.ahead, self.mix = ahead, nn.Linear(3 * PATCH, 20)

    def forward(self, x):
        x = nn.functional.pad(x.nan_to_num(), (-x.shape[1] % PATCH, 0)).unfold(1, PATCH, PATCH)
        following = nn.functional.pad(x, (0, 0, -1, 1)) * self.ahead
        tokens = torch.cat([x, x**2, following], -1)
        return self.mix(nn.functional.pad(tokens, (0, 0, 0, 1), value=9.0))  # and a special token at the end


def series(steps=24, target=torch.square):
    with seeded(0):
        return Patcher(), *([(x, target(x))] for x in torch.randn(2, 60, steps))


def audit(model, train, test, layer="mix[:, :-1]", **options):
    return phyip.audit(model, train, test, layer, **{"patch": PATCH, "controls": ["raw_input"]} | options)


@pytest.mark.parametrize("steps", [24, 22])
@pytest.mark.parametrize("target", [torch.square, lambda x: torch.stack([x**2, x - x**2], -1)])
def test_each_step_is_read_from_its_own_token(steps, target):
    model, train, test = series(steps, target)
    report, short = audit(model, train, test), steps % PATCH
    assert report.verdict == {"test": "learned"}
    assert np.isnan(report.predictions["test"][:, :short]).all()
    np.testing.assert_allclose(report.predictions["test"][:, short:], test[0][1][:, short:], atol=1e-2)


def test_the_raw_input_gets_the_same_steps():
    report = audit(*series(target=lambda x: 2 * x))
    assert report.verdict == {"test": "trivial"}
    assert report.estimate(method="raw_input").value > 0.999


def test_the_raw_input_looks_ahead_only_if_the_model_does():
    model, train, test = series(target=lambda x: nn.functional.pad(x, (-PATCH, PATCH)))
    assert audit(model, train, test).estimate(method="raw_input").value < 0.1
    model.ahead = True
    assert audit(model, train, test).verdict == {"test": "trivial"}


def test_rivals_and_implied_values_are_given_by_step():
    report = audit(*series(), rivals={"size": torch.abs}, implied=lambda x, output: x**2, intervene=True)
    assert report.answers()["obeyed"] == "yes"
    assert audit(*series(), rivals={"size": torch.abs}, implied=lambda x, output: x.abs()).answers()["obeyed"] == "no"


@pytest.mark.parametrize("hidden_by", ["NaN", "mask", "masked array"])
def test_a_token_counts_only_if_all_of_its_steps_do(hidden_by):
    model, *splits = series()
    real = (torch.arange(24) >= 6).expand(60, -1)
    forms = {
        "NaN": lambda x, y: (torch.where(real, x, torch.nan), torch.where(real, y, torch.nan)),
        "mask": lambda x, y: phyip.Batch(x, torch.where(real, y, 1e6), mask=real),
        "masked array": lambda x, y: (x, np.ma.array(y.numpy(), mask=~real.numpy())),
    }
    report = audit(model, *([forms[hidden_by](*split[0])] for split in splits))
    assert report.estimate().value > 0.9999
    assert np.isnan(report.predictions["test"]).all(0).tolist() == [True] * 8 + [False] * 16


def test_pooling_leaves_padding_out():
    model, *splits = series()
    real = torch.arange(24) >= PATCH * (torch.arange(60)[:, None] % 4)
    padded = [torch.where(real, split[0][0], torch.nan) for split in splits]
    assert audit(model, *([(x, x.square().nanmean(1))] for x in padded)).estimate().value > 0.9999


def test_a_tuned_head_gives_every_step():
    model, train, [(x, y)] = series(22)
    tuned = phyip.adapt(model, train, "probe_then_tune", layer="mix[:, :-1]", patch=PATCH, steps=5, learning_rate=1e-5)
    assert tuned.predict(x).shape == (60, 22, 1)
    assert phyip.score(tuned.predict(x)[:, 2:, 0], y[:, 2:])["r2"].value > 0.99
    np.testing.assert_allclose(tuned(x).detach(), tuned.predict(x))


def test_compare_takes_masks_and_quantities_by_step():
    before, [(x, _)], _ = series()
    with seeded(1):
        after = Patcher()
    real, options = (torch.arange(24) >= 6).expand(60, -1), {"layers": "mix[:, :-1]", "neurons": "mix[:, :-1]"}
    by_step = phyip.compare(before, after, [phyip.Batch(x, {"square": x**2}, mask=real)], patch=PATCH, **options)
    means = x[:, 8:].square().unfold(1, PATCH, PATCH).mean(2)
    by_hand = phyip.compare(before, after, [(x[:, 8:], {"square": means})], **options)
    assert by_step.layers["cka"][0] == pytest.approx(by_hand.layers["cka"][0])
    assert by_step.erasure["change"][0] == pytest.approx(by_hand.erasure["change"][0], abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layer": "mix"}, r"7 tokens, and 24 steps make 6 patches of 4.*'mix\[:, :-1\]'"),
        ({"patch": 3}, "8 patches of 3"),
        ({"patch": None}, "set patch"),
        ({"patch": 0}, "number of time steps"),
        ({"patch": 2.5}, "number of time steps"),
        ({"predict": "next"}, "later values as the target"),
    ],
)
def test_a_misfit_names_its_remedy(options, message):
    with pytest.raises(phyip.InputError, match=message):
        audit(*series(), **options)
