"""Each rung answers yes for a model that was built to pass it, and no for one that was built to fail."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp
from torch import nn

import phyip
from phyip import Batch, InputError
from phyip.training import seeded

QUESTIONS = ["decodable", "beyond_controls", "specific", "used", "obeyed"]
SEEDS = pytest.mark.parametrize("seed", range(2))


def force(x, power=3.0, drag=0.5):
    return -x[..., 0].sign() * x[..., 0].abs() ** power - drag * x[..., 1]


SOFTER = {"softer": partial(force, power=2.0)}


class Holding(nn.Module):
    """Computes a law in one unit of `hidden`, to about 1%, and outputs it. Other weights would not compute it."""

    def __init__(self, law, carried=lambda x: x[..., 2].cos()):
        super().__init__()
        self.law, self.carried = law, carried
        self.mix, self.hidden, self.head = nn.Linear(4, 4), nn.Identity(), nn.Linear(6, 1)
        self.mix.load_state_dict({"weight": torch.eye(4), "bias": torch.zeros(4)})
        self.head.load_state_dict({"weight": torch.eye(1, 6), "bias": torch.zeros(1)})

    def forward(self, x):
        x = self.mix(x)
        rough = self.law(x) * (1 + 0.01 * (9 * x.sum(-1)).sin())
        return self.head(self.hidden(torch.cat([rough[..., None], self.carried(x)[..., None], x.tanh()], -1)))[..., 0]


def states(seed=0, rows=1000):
    return 3 * torch.rand(rows, 4, generator=torch.Generator().manual_seed(seed)) - 1.5


def audit(model, law=force, x=None, **options):
    x = states() if x is None else x
    splits = ([pair] for pair in zip(x.chunk(2), law(x).chunk(2), strict=True))
    return phyip.audit(model, *splits, "hidden", **options)


def as_it_is(x, output):
    return output


def stepped(model, x, dt=0.05):
    """The next position and velocity."""
    return x[:, :2] + dt * torch.stack([x[:, 1], model(x)], 1)


class Forecasting(Holding):
    """Its last layer gives the next state, so the force is in none."""

    def __init__(self, law):
        super().__init__(law)
        self.last = nn.Linear(2, 2)
        self.last.load_state_dict({"weight": torch.eye(2), "bias": torch.zeros(2)})

    def forward(self, x):
        return self.last(stepped(super().forward, x))


# Specific


def test_a_models_own_law_climbs_every_rung():
    rivals = SOFTER | {"no drag": partial(force, drag=0.0), "spring": lambda x: -x[:, 0]}
    report = audit(Holding(force), rivals=rivals, intervene=True, implied=as_it_is)
    assert report.answers() == dict.fromkeys(QUESTIONS, "yes")
    assert (report.verdict, report.law) == ({"test": "learned"}, {"test": "target"})
    assert (report.evidence["low"] <= report.evidence["high"]).all()


def test_a_rival_that_the_model_holds_is_named_and_the_target_neither_used_nor_obeyed():
    report = audit(Holding(SOFTER["softer"]), rivals=SOFTER, implied=as_it_is, intervene=True)
    assert (report.verdict["test"], report.law["test"]) == ("trivial", "softer")
    assert [report.answers()[question] for question in QUESTIONS[2:]] == ["no", "no", "no"]


@SEEDS
@pytest.mark.parametrize("power", [2.8, 3.3, 2.5])
def test_a_law_that_is_not_offered_gets_no_name(power, seed):
    report = audit(Holding(partial(force, power=power)), x=states(seed), rivals=SOFTER, controls=())
    assert report.law["test"] is None
    assert report.answers()["specific"] != "yes"


@pytest.mark.parametrize("kind", [Holding, Forecasting])
@pytest.mark.parametrize("drag", [-0.5, 0.0])
def test_a_wrong_linear_term_is_never_learned(kind, drag):
    model = kind(partial(force, drag=drag))
    alone = audit(model)
    assert (alone.answers()["beyond_controls"], alone.verdict["test"]) == ("yes", "inconclusive")
    assert audit(model, rivals=SOFTER, controls=()).law["test"] is None
    assert audit(model, rivals={"own": model.law}, controls=()).law["test"] == "own"


def test_a_law_is_found_in_other_units_and_in_what_a_forecast_adds_but_not_with_the_other_sign():
    asked = {"rivals": SOFTER, "controls": ()}
    assert audit(Holding(lambda x: 0.1 * (force(x) + 0.5)), **asked).law["test"] == "target"
    assert audit(Forecasting(force), **asked).law["test"] == "target"
    assert audit(Holding(lambda x: -force(x))).verdict["test"] == "inconclusive"


@pytest.mark.parametrize("spoil", [lambda x, f: -f, lambda x, f: f + x[:, 1]], ids=["sign", "drag"])
def test_a_right_last_layer_is_no_excuse_for_a_wrong_forecast(spoil):
    report = audit(Holding(force), forward=lambda model, x: stepped(lambda x: spoil(x, model(x)), x))
    assert (report.answers()["beyond_controls"], report.verdict["test"]) == ("yes", "inconclusive")


def test_a_rival_that_differs_by_a_factor_is_told_apart_in_the_targets_units():
    assert audit(Holding(force), rivals={"double": lambda x: 2 * force(x)}, controls=()).law["test"] == "target"


def test_a_rival_that_is_all_but_the_same_cannot_be_told_apart():
    report = audit(Holding(force), rivals={"twin": partial(force, power=3.005)}, controls=())
    assert (report.answers()["specific"], report.law["test"]) == ("unclear", None)


def test_without_rivals_the_upper_rungs_are_named_as_not_asked():
    report = audit(Holding(force))
    assert list(report.answers().values()) == ["yes", "yes", "not asked", "not asked", "not asked"]
    assert (report.verdict["test"], report.law["test"]) == ("learned", None)
    assert report.explanation["test"].endswith("Not asked: specific, used, obeyed.")


def test_without_rivals_a_neighbouring_law_is_not_learned():
    report = audit(Holding(partial(force, power=2.5)))
    assert (report.answers()["beyond_controls"], report.verdict["test"]) == ("yes", "inconclusive")


@SEEDS
def test_noise_on_the_labels_is_not_held_against_the_model(seed):
    def noisy(x):
        return force(x) + 0.1 * force(x).std() * torch.randn(len(x))

    x, twin = states(seed, 3000), {"twin": partial(force, power=3.02)}
    with seeded(seed):
        right = audit(Holding(force), noisy, x, rivals=SOFTER, implied=as_it_is, controls=())
        assert [right.answers()[question] for question in ("specific", "obeyed")] == ["unclear", "unclear"]
        allowed = audit(Holding(force), noisy, x, rivals=SOFTER, implied=as_it_is, controls=(), tolerance=0.4)
        assert allowed.law["test"] == "target"
        close = audit(Holding(force), noisy, x, rivals=twin, implied=as_it_is, controls=())
        assert (close.law["test"], close.answers()["obeyed"]) == (None, "unclear")
        assert (
            audit(Holding(partial(force, drag=0.2)), noisy, x, implied=as_it_is, controls=()).answers()["obeyed"]
            == "no"
        )


@pytest.mark.parametrize("options", [{}, {"rivals": SOFTER, "implied": as_it_is}])
def test_a_missing_term_with_no_pattern_to_find_does_not_pass_as_noise(options):
    def smooth(x):
        return force(x) + 2 * x[:, 2] * x[:, 3]

    def intricate(x):
        return smooth(x) + 0.15 * smooth(x).std() * (70 * x[:, 1] * x[:, 2] * x[:, 3]).sin()

    report = audit(Holding(smooth), intricate, states(0, 4000), intervene=True, **options)
    assert (report.verdict["test"], report.law["test"], report.answers()["used"]) == ("inconclusive", None, "unclear")
    assert "If it is noise, raise tolerance" in report.explanation["test"]


@pytest.mark.parametrize("held", ["target", "no wall"])
def test_laws_that_differ_on_few_states_are_told_apart_there(held):
    laws = {"target": lambda x: force(x) - 0.03 * (4 * x[..., 2] - 5).exp(), "no wall": force}
    report = audit(Holding(laws[held]), laws["target"], states(0, 3000), rivals={"no wall": force}, controls=())
    assert report.law["test"] == held


def test_the_target_is_not_obeyed_beside_a_named_rival():
    def walled(x):
        return force(x) - 0.02 * (1 - (x[..., 0] / 0.7) ** 2).clamp(min=0) ** 2

    def rough_far_out(x, _):
        return force(x) * (1 + 0.03 * (9 * x.sum(1)).sin() * (0.03 + (x[:, 0].abs() > 1.1)))

    report = audit(Holding(force), walled, states(0, 3000), rivals={"no wall": force}, implied=rough_far_out)
    assert report.evidence.iloc[-1]["high"] < 0.1
    assert (report.law["test"], report.answers()["obeyed"]) == ("no wall", "no")


@pytest.mark.parametrize("rivals", [{}, {"no wall": force}])
def test_a_rare_wall_that_the_model_lacks_is_not_obeyed(rivals):
    def walled(x):
        return force(x) - 3 * (x[..., 2] > 1.485)

    report = audit(Holding(force), walled, states(0, 3000), rivals=rivals, implied=as_it_is)
    assert report.answers()["obeyed"] != "yes"
    assert report.law["test"] != "target"
    assert report.verdict["test"] != "learned"


def test_a_fitted_factor_and_constant_are_in_the_first_line():
    report = audit(Holding(lambda x: 3.3 * force(x) + 2.2), rivals=SOFTER, controls=())
    assert "a factor of 3.3 and a constant of 2.2 " in report.summary["test"]["does"]


@pytest.mark.parametrize(("order", "law"), [([0, 1], "target"), ([1, 0], None)])
def test_components_keep_their_order(order, law):
    def both(x, power=3.0):
        return torch.stack([force(x, power), x[:, 2] * x[:, 3]], 1)

    def forward(model, x):
        return torch.stack([model(x), x[:, 2] * x[:, 3]], 1)[:, order]

    report = audit(Holding(force), both, forward=forward, rivals={"softer": partial(both, power=2.0)}, controls=())
    assert report.law["test"] == law


def test_a_ripple_that_the_model_lacks_is_not_taken_for_noise():
    def rippled(x):
        return force(x) + 0.3 * (8 * x[:, 2]).sin()

    report = audit(Holding(force), rippled, rivals=SOFTER, implied=as_it_is, controls=())
    assert (report.law["test"], report.answers()["obeyed"]) == (None, "no")


@pytest.mark.parametrize("held", ["target", "harmonic"])
def test_an_energy_whose_gradient_is_the_output_is_named_from_the_last_layer(held):
    def field(model, x):
        with torch.enable_grad():
            x = x.clone().requires_grad_()
            return torch.autograd.grad(model(x).sum(), x, create_graph=True)[0]

    laws = {
        "target": lambda x: 1 - (1.5 * x[:, 0]).cos() + x[:, 1] ** 2,
        "harmonic": lambda x: 1.125 * x[:, 0] ** 2 + x[:, 1] ** 2,
    }
    model, rivals = Holding(lambda x: laws[held](x) - 1), {"harmonic": laws["harmonic"]}
    report = audit(model, laws["target"], forward=field, rivals=rivals, intervene=True, controls=())
    assert (report.law["test"], report.answers()["used"]) == (held, "yes" if held == "target" else "no")


def test_a_layer_alone_names_no_law():
    report = audit(Holding(lambda x: x[:, 3].sin(), carried=force), rivals=SOFTER, intervene=True)
    assert [report.answers()[question] for question in QUESTIONS[:4]] == ["yes", "yes", "unclear", "no"]
    assert "Give implied" in report.explanation["test"]


def test_extrapolating_a_history_is_given_no_law():
    def pull(x):
        return -(x[:, -1] ** 3)

    path = list(states()[:, :1].T.double().expand(2, -1))
    for _ in range(8):
        path.append(2 * path[-1] - path[-2] - 0.015**2 * path[-1] ** 3)
    model = nn.Sequential()
    model.hidden = nn.Linear(4, 1, bias=False).double()
    model.hidden.weight.data[0] = torch.tensor([0.0, 1, -2, 1]) / 0.015**2  # the force of one step before
    options = {"rivals": {"spring": lambda x: -x[:, -1]}, "implied": as_it_is, "controls": (), "intervene": True}
    report = audit(model, pull, torch.stack(path[-4:], 1), **options)
    assert (report.answers()["obeyed"], report.law["test"]) == ("yes", None)
    assert "continuing what it is shown" in report.explanation["test"]


def test_a_ratio_of_errors_sees_past_a_high_r2():
    def mostly_linear(x):
        return force(x) + 20 * x[:, 1]

    report = audit(Holding(force), mostly_linear)
    assert report.estimate(method="raw_input").value > 0.99
    assert report.answers()["beyond_controls"] == "yes"
    assert audit(Holding(force), mostly_linear, margin=0.6).verdict["test"] == "trivial"


def test_the_conditional_probe_is_least_squares_on_the_layer_and_the_input():
    model, x = Holding(SOFTER["softer"]), states()
    report, errors = audit(model, controls=["raw_input"]), []
    for features in (x, torch.cat([x, phyip.capture(model, x, "hidden")["hidden"]], 1)):
        (fit, test), (y, truth) = np.split(np.c_[features.double(), np.ones(len(x))], 2), np.split(force(x).numpy(), 2)
        errors.append(((test @ np.linalg.lstsq(fit, y, rcond=None)[0] - truth) ** 2).mean())
    assert report.evidence["value"][1] == pytest.approx(errors[0] / errors[1], rel=0.1)


def test_a_linear_law_is_named_where_the_output_is_that_law(mlp, data):
    def spring(x):
        return -x[:, 0]

    report = phyip.audit(mlp(spring), *data(lambda x: -x[:, 0].sin()), "3", rivals={"spring": spring})
    assert report.law["test"] == "spring"


def test_a_reference_that_lacks_the_law_confirms_it_and_one_that_has_it_does_not(mlp, trained, data):
    lacking, twin = mlp(lambda x: x[:, 0] * x[:, 2] + x[:, 1] ** 2), mlp(lambda x: x[:, 0] * x[:, 1], seed=1)
    before = copy.deepcopy(lacking.state_dict())
    report = phyip.audit(trained, *data(), reference=lacking)
    assert (report.answers()["specific"], report.law["test"], report.verdict["test"]) == ("yes", "target", "learned")
    assert report.estimate(method="reference").value < 0.9
    torch.testing.assert_close(lacking.state_dict(), before, rtol=0, atol=0)
    report = phyip.audit(trained, *data(), reference=twin)
    assert report.law["test"] is None
    assert report.verdict["test"] != "learned"


def test_a_reference_is_compared_on_its_layers_where_the_output_states_nothing():
    def model(carried):
        return Holding(lambda x: x[:, 3].sin(), carried)

    assert audit(model(force), reference=model(lambda x: x[:, 2] ** 2)).answers()["specific"] == "yes"
    assert audit(model(force), reference=model(force)).verdict["test"] == "trivial"


def test_one_term_of_a_law_is_what_the_output_adds_to_a_reference_that_lacks_it():
    def term(x):
        return 2 * x[:, 2] * x[:, 3]

    model = Holding(lambda x: force(x) + term(x), carried=term)
    assert audit(model, term).verdict["test"] == "inconclusive"
    assert audit(model, term, reference=Holding(force)).verdict["test"] == "learned"


# Used


def test_an_unclear_use_does_not_end_like_a_yes(monkeypatch):
    monkeypatch.setattr("phyip.probing.questions.used.above", lambda *_: "unclear")
    used = audit(Holding(force), rivals=SOFTER, intervene=True, controls=()).evidence.iloc[3]
    assert used["answer"] == "unclear"
    assert "does not settle" in used["reason"]


def test_a_correlate_in_a_side_branch_is_not_called_used():
    def other_mass(x):
        return force(x) / (1 + 0.3 * x[:, 2])

    model = Holding(force, carried=other_mass)
    assert audit(model, other_mass, intervene=True, controls=()).answers()["used"] != "yes"
    assert audit(model, force, intervene=True, controls=()).answers()["used"] == "yes"


@SEEDS
@pytest.mark.parametrize("share", [0.7, 0.97])
def test_a_change_of_the_input_tells_a_used_quantity_from_its_correlate(share, seed):
    x = states(seed)
    x[:, 1] = share * x[:, 0] + (1 - share**2) ** 0.5 * x[:, 1]
    model = Holding(lambda x: (1.5 * x[:, 0]).sin())
    reports = audit(model, lambda x: x[:, 0], x, intervene=True), audit(model, lambda x: x[:, 1], x, intervene=True)
    assert [report.answers()["used"] for report in reports] == ["yes", "no"]


@pytest.mark.parametrize("dt", [0.3, 1e-2, 1e-4])
def test_a_residual_forecaster_uses_its_force_at_any_time_step(dt):
    options = {"forward": partial(stepped, dt=dt), "intervene": True, "controls": ()}
    assert audit(Holding(force), **options).answers()["used"] == "yes"
    assert audit(Holding(force), lambda x: x[:, 2].cos(), **options).answers()["used"] == "no"


@pytest.mark.parametrize("calls", [0, -1])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_neural_ode_is_judged_by_what_its_solver_does_with_the_force(calls, sign):
    def solved(model, x):
        def rates(_, flat):
            now = torch.tensor(flat, dtype=torch.float32).view(-1, 4)
            return torch.cat([now[:, 1:2], sign * model(now)[:, None], 0 * now[:, 2:]], 1).flatten().numpy()

        return solve_ivp(rates, (0, dt), x.flatten().numpy(), rtol=1e-4).y[:, -1].reshape(-1, 4)

    options = {"forward": solved, "calls": calls, "rivals": SOFTER, "intervene": True, "controls": ()}
    dt = 0.3
    report = audit(Holding(force), **options)
    assert (report.law["test"], report.answers()["used"]) == (None, "unclear")
    assert "Give implied" in report.summary["test"]["does"]
    dt = 0.01
    report = audit(Holding(force), implied=lambda x, output: (output[:, 1] - x[:, 1].numpy()) / dt, **options)
    assert ((report.law["test"], report.answers()["used"]) == ("target", "yes")) == (sign == 1)


@pytest.mark.parametrize(("factor", "used"), [(lambda x: x[:, 0].sin(), "unclear"), (lambda x: x[:, 2], "yes")])
def test_a_factor_of_the_output_is_not_called_unused(factor, used):
    model = Holding(lambda x: x[..., 0].sin() * x[..., 2])
    assert audit(model, factor, intervene=True, controls=()).answers()["used"] == used


class Remembering(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden, self.lstm, self.head = nn.Linear(2, 8), nn.LSTM(8, 8, batch_first=True), nn.Linear(8, 1)

    def forward(self, x):
        return self.head(self.lstm(self.hidden(x))[0])[..., 0]


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))],
)
def test_an_lstm_after_the_probed_layer(device):
    with seeded(0):
        model, x = Remembering(), torch.randn(200, 6, 2)
    own = copy.deepcopy(model).requires_grad_(False)
    report = audit(model.to(device), own, x, rivals={"latest": lambda x: x[..., 0]}, intervene=True, implied=as_it_is)
    assert report.answers()["obeyed"] == "yes"
    assert report.evidence.set_index("question").loc[["specific", "used"], "value"].notna().all()


class Pooling(nn.Module):
    """Reads the first feature of its layer, pooled, or step by step from a layer that it calls at each step."""

    def __init__(self, pool):
        super().__init__()
        self.pool, self.layer = pool, nn.Identity()

    def forward(self, x):
        if self.pool == "stack":
            return torch.stack([self.layer(step)[:, 0] for step in x.unbind(1)], 1)
        return POOLS[self.pool](self.layer(x)[..., 0])


POOLS = {"mean": lambda x: x.mean(1), "sum": lambda x: x.sum(1), "last": lambda x: x[:, -1], None: lambda x: x}


@pytest.mark.parametrize("pool", [*POOLS, "stack"])
def test_erasure_leaves_a_linear_output_at_its_mean_in_every_layout(data, pool):
    reduce = POOLS.get(pool, POOLS[None])
    options = {"intervene": True, "controls": ()} | ({"calls": "stack"} if pool == "stack" else {"pool": pool})
    train, [(x, y)] = data(lambda x: reduce(x[..., 0]), (5, 3), 100)
    report = phyip.audit(Pooling(pool), train, [(x, y)], loss=lambda x, out: (out - reduce(x[..., 0])) ** 2, **options)
    loss, mean = report.loss.set_index("loss")["value"], torch.cat([batch[1] for batch in train]).mean()
    assert report.answers()["used"] == "yes"
    assert list(loss) == pytest.approx([0, (y - mean).square().mean().item(), 0], rel=1e-3, abs=1e-6)
    assert (
        phyip.audit(Pooling(pool), *data(lambda x: reduce(x[..., 1]), (5, 3), 100), **options).answers()["used"] == "no"
    )


@pytest.mark.parametrize("seed", range(8))
def test_an_input_that_the_output_ignores_is_not_used_under_any_seed(trained, data, seed):
    report = phyip.audit(trained, *data(lambda x: x[:, 5]), "1", intervene=True, controls=(), seed=seed)
    assert (report.answers()["decodable"], report.answers()["used"]) == ("yes", "no")


def test_the_loss_is_weighted_and_masked_as_the_scores_are(trained, data):
    splits = [[Batch(x, y, mask=x[:, 2] > 0, weights=x[:, 3].abs()) for x, y in split] for split in data()]
    options = {"intervene": True, "controls": ()}
    report = phyip.audit(trained, *splits, loss=lambda x, _: x[:, 2].sqrt(), **options)
    x = splits[1][0].inputs[splits[1][0].mask]
    assert report.loss["value"][0] == pytest.approx(np.average(x[:, 2].sqrt(), weights=x[:, 3].abs()), rel=1e-5)
    with pytest.raises(InputError, match="one value a row"):
        phyip.audit(trained, *splits, loss=lambda x, output: (output - x[:, 0]) ** 2, **options)


# Obeyed


def test_obeying_is_judged_in_each_split_and_under_its_mask():
    near, model = states(), Holding(lambda x: force(x.clamp(-1.5, 1.5)))
    tests = {"near": [(near, force(near))], "far": [(2 * near, force(2 * near))]}
    tests["masked"] = [Batch(2 * near, force(2 * near), mask=near[:, :2].abs().amax(1) < 0.75)]
    report = phyip.audit(model, [(states(1), force(states(1)))], tests, "hidden", implied=as_it_is, controls=())
    assert [report.answers(split)["obeyed"] for split in tests] == ["yes", "no", "yes"]


def obeyed(law, stated, x=None, **options):
    options |= {"implied": lambda x, output: stated(x), "controls": ()}
    return audit(Holding(force), law, x, **options).evidence.iloc[-1]


def test_the_error_is_a_share_of_the_laws_size():
    assert obeyed(force, lambda x: 1.04 * force(x))["value"] == pytest.approx(0.04, rel=1e-3)
    assert obeyed(force, lambda x: 1.15 * force(x))["answer"] == "no"


@SEEDS
def test_a_law_that_spans_decades_must_hold_in_all_of_them(seed):
    def gravity(x):
        return 10 ** (-1.5 * x[:, 0])

    x = states(seed)
    assert obeyed(gravity, lambda x: gravity(x) * (x[:, 0] < 0), x)["answer"] == "no"
    # A few close passes do not rule the answer either.
    assert obeyed(gravity, lambda x: gravity(x) * torch.where(x[:, 0] < -1.4, 1.25, 1.0), x)["answer"] == "yes"


def test_a_gross_fault_on_a_few_states_is_not_obeying():
    assert obeyed(force, lambda x: force(x) * torch.where(x[:, 2] > 1.3, 2, 1))["answer"] == "no"


@SEEDS
def test_each_component_is_held_to_its_own_size(seed):
    def vector(x):
        return torch.stack([30 * x[:, 0] ** 2, x[:, 2] * x[:, 3], 0 * x[:, 0]], 1)

    assert obeyed(vector, lambda x: vector(x) * torch.tensor([1, 0, 1]), states(seed))["answer"] == "no"
    assert obeyed(vector, lambda x: 1.01 * vector(x), states(seed))["answer"] == "yes"


def test_an_energy_may_have_another_zero_but_not_another_shape():
    def energy(x):
        return 1 - x[:, 0].cos() + x[:, 1] ** 2 / 2

    shifted = obeyed(energy, lambda x: energy(x) - 2)
    assert shifted["answer"] == "no"
    assert "up_to_constant=True" in shifted["reason"]
    assert obeyed(energy, lambda x: energy(x) - 2, up_to_constant=True)["answer"] == "yes"
    assert obeyed(energy, lambda x: 1.3 * energy(x), up_to_constant=True)["answer"] == "no"


# The verdict and the first lines


def test_learned_never_stands_beside_an_output_that_disobeys():
    report = audit(Holding(force), implied=lambda x, output: 0.7 * output)
    assert [report.answers()[question] for question in ("beyond_controls", "obeyed")] == ["yes", "no"]
    heading, does, holds = str(report).splitlines()[:3]
    assert heading == "test: trivial."
    assert does.startswith("What the model does: It does not obey the target")
    assert holds.startswith("What its layers hold: A probe reads the target")
    assert "better than any control" in holds


def test_a_trivial_probe_does_not_hide_that_the_model_obeys():
    report = audit(Holding(force), implied=as_it_is, intervene=True, random_model=lambda: Holding(force))
    assert report.verdict["test"] == "trivial"
    assert report.summary["test"]["does"].startswith("It obeys the target to 0.9")
    assert "random weights do about as well. The output depends on it." in report.summary["test"]["hold"]
    assert "What the model does: It obeys" in report._repr_html_()


def test_a_model_that_gives_no_gradient_still_gets_a_report():
    report = audit(Holding(force), rivals=SOFTER, intervene=True, forward=lambda m, x: m(x).detach().numpy())
    assert (report.law["test"], report.answers()["used"]) == ("target", "yes")


def test_hidden_states_that_are_returned_too_are_not_the_output(trained, data):
    def with_hidden_state(model, x):
        hidden = model[:4](x)
        return hidden, model[4](hidden)

    options = {"rivals": {"near": lambda x: x[:, 0] * x[:, 1].tanh()}, "intervene": True, "controls": ()}
    both, plain = (phyip.audit(trained, *data(), "3", forward=each, **options) for each in (with_hidden_state, None))
    np.testing.assert_allclose(both.evidence["value"], plain.evidence["value"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rivals": [torch.sin]}, "map names to functions"),
        ({"rivals": {"target": torch.sin}}, "other than 'target'"),
        ({"rivals": {"wide": torch.sin}}, r"rival 'wide' has shape \(300, 8\)"),
        ({"rivals": {"log": lambda x: x[:, 0].log()}}, "rival 'log' is NaN"),
        ({"rivals": {"flat": lambda x: 0 * x[:, 0]}}, "Rival 'flat' is constant"),
        ({"implied": lambda x, output: x}, "implied has shape"),
        ({"implied": 3}, "must be a function"),
        ({"loss": lambda x, output: output}, "intervene=True"),
        ({"reference": nn.Linear(8, 1)}, "reference.*no layer"),
    ],
)
def test_bad_options(trained, data, options, message):
    with pytest.raises(InputError, match=message):
        phyip.audit(trained, *data(), **options)


def test_an_implied_value_looks_ahead_as_the_probe_does(data):
    splits = data(lambda x: x[..., 0].roll(1, 1), (5, 3), 40)
    report = phyip.audit(Pooling(None), *splits, predict="next", implied=lambda x, output: output)
    assert report.estimate(method="implied").value == pytest.approx(1)


def test_a_rival_cannot_change_the_data(trained, data):
    train, test = data()
    assert phyip.audit(trained, train, test, rivals={"square": lambda x: x.square_()[:, 0]}).law["test"] == "target"
    assert train[0][0].min() < 0
