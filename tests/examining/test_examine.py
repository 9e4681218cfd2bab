"""Odd models, bad input, and the examination's text, figure and file."""

import copy
import io
import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import torch
from sklearn.linear_model import LinearRegression

import phyip
from phyip import Estimate, Examination, InputError, checks


def battery(pendulum):
    return {
        "step": checks.Predicts(),
        "energy": checks.Conserves(pendulum.energy),
        "mirror": checks.Symmetric(lambda s: -s),
        "law": checks.WhichLaw(pendulum.laws),
        "g": checks.Fit(pendulum.family, g=2.0),
    }


def answers(exam):
    return {found.answer for found in exam.findings.values()}


def test_a_step_may_work_in_place_or_reuse_its_output(pendulum):
    buffer = np.empty_like(pendulum.states)

    def in_place(states):
        states[:] = pendulum.step(states)
        return states

    def reusing(states):
        buffer[:] = pendulum.step(states)
        return buffer

    before = pendulum.states.copy()
    exams = [phyip.examine(s, pendulum.states, battery(pendulum), truth=s) for s in (pendulum.step, in_place, reusing)]
    assert len({str(exam) for exam in exams}) == 1
    assert answers(exams[0]) == {"yes"}
    np.testing.assert_array_equal(pendulum.states, before)


def test_a_module_runs_in_evaluation_mode_and_is_left_as_it_was(pendulum):
    nn = torch.nn
    model = nn.Sequential(nn.Linear(2, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 2).eval())
    reference = copy.deepcopy(model).eval()
    random_state = torch.get_rng_state()

    def truth(states):
        return reference(torch.tensor(states).float()).detach().numpy()

    exam = phyip.examine(model, pendulum.states, {"step": checks.Predicts()}, truth=truth)
    assert exam["step"].value.high == 0
    with pytest.raises(InputError):
        phyip.examine(model, pendulum.states, {"energy": checks.Conserves(lambda s: 0.0)})
    assert [module.training for module in model.modules()] == [True, True, True, True, False]
    torch.testing.assert_close(model.state_dict(), reference.state_dict(), rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), random_state)


def test_a_module_may_differentiate_itself_and_tensors_reach_every_function(pendulum):
    def energy(s):
        return s[:, 1] ** 2 / 2 - s[:, 0].cos()

    class Hamiltonian(torch.nn.Module):
        def forward(self, states):
            def flow(s):
                return torch.autograd.grad(energy(s).sum(), s)[0].flip(1) * torch.tensor([1, -1])

            return states + 0.05 * flow(states + 0.025 * flow(states))

    exam = phyip.examine(Hamiltonian(), torch.tensor(pendulum.states).float(), {"energy": checks.Conserves(energy)})
    assert answers(exam) == {"yes"}


def test_a_scikit_learn_model(pendulum):
    model = LinearRegression().fit(pendulum.states, pendulum.laws["spring"](pendulum.states))
    assert phyip.examine(model, pendulum.states, battery(pendulum))["law"].law == "spring"


def test_rounding_gives_no_wrong_answer(pendulum):
    def single(states):
        return pendulum.step(states.astype(np.float32)).astype(float)

    assert answers(phyip.examine(single, pendulum.states, battery(pendulum), truth=pendulum.step)) == {"yes"}

    def creep(states):
        return states + 1e-8 * np.sin(states)

    exam = phyip.examine(lambda s: creep(s).astype(np.float32), pendulum.states, {"it": checks.Predicts()}, truth=creep)
    assert exam["it"].answer == "unclear"
    assert "rounding" in exam["it"].reason


@pytest.mark.parametrize(("noise", "answer"), [(1e-4, "yes"), (0.05, "unclear")])
def test_a_stochastic_model_is_judged_by_its_mean_and_seeded(pendulum, noise, answer):
    def step(states):
        return pendulum.step(states) + noise * np.random.normal(size=states.shape)  # noqa: NPY002

    one_step = {name: check for name, check in battery(pendulum).items() if name != "energy"}
    first, again, other = (
        phyip.examine(step, pendulum.states, one_step, truth=pendulum.step, seed=s) for s in (0, 0, 1)
    )
    assert answers(first) == {answer}
    assert first["step"].value == again["step"].value != other["step"].value


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("wreck", [np.nan, np.inf, 1e200])
def test_a_blow_up_in_mid_rollout_is_counted_and_never_fed_back(pendulum, wreck):
    def step(states):
        assert abs(states).max() < 10
        return np.where(states[:, :1] > 1, wreck, pendulum.step(states))

    states = np.column_stack([np.zeros(60), np.linspace(0.5, 1.5, 60)])
    exam = phyip.examine(step, states, {"energy": checks.Conserves(pendulum.energy)}, truth=pendulum.step)
    assert exam["energy"].answer == "no"
    assert exam.rollout.blown_up.value == np.isinf(exam["energy"].errors).mean() == pytest.approx(0.54, abs=0.02)


def test_a_model_that_returns_only_nan_fails(pendulum):
    exam = phyip.examine(lambda s: s * np.nan, pendulum.states, battery(pendulum), truth=pendulum.step)
    assert [exam[name].answer for name in exam] == ["no", "no", "no", "no", "unclear"]


def test_scalar_windows_and_a_sequence_models_outputs():
    def step(windows):
        return 2 * np.cos(0.4) * windows[:, -1] - windows[:, -2]

    def energy(w):
        return w[:, -1] ** 2 + w[:, -2] ** 2 - 2 * np.cos(0.4) * w[:, -1] * w[:, -2]

    windows = np.sin(0.4 * np.arange(64) + np.linspace(0, 6, 40)[:, None])
    asked = {"step": checks.Predicts(), "energy": checks.Conserves(energy, window=True)}
    for model in (step, lambda w: step(w)[:, None], lambda w: np.column_stack([w[:, 1:], step(w)])):
        exam = phyip.examine(model, windows, asked, truth=step, context=64, steps=30)
        assert answers(exam) == {"yes"}
    assert exam["step"].controls["copying from the context"].value < exam["step"].controls["persistence"].value / 5


def test_the_checks_share_one_rollout_whose_memory_is_flat(pendulum):
    calls, peaks = [], []
    asked = {"a": checks.Conserves(pendulum.energy), "b": checks.Tracks(), "c": checks.Avoids(lambda s: s[:, 0] > 9)}
    states = np.tile(pendulum.states, (10, 1))
    for steps in (50, 500):
        calls.clear()
        tracemalloc.start()
        phyip.examine(lambda s: calls.append(0) or pendulum.step(s), states, asked, truth=pendulum.step, steps=steps)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert len(calls) == steps + 2
    assert peaks[1] < 1.1 * peaks[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"step": 3}, "cannot be called"),
        ({"step": lambda s: s[0]}, "a row for each"),
        ({"step": lambda s: (s, s)}, "returned a tuple"),
        ({"step": lambda s: None}, "returned a NoneType"),
        ({"step": lambda s: s[:, :1]}, "Return whole states"),
        ({"truth": lambda s: s[:, :1]}, "They must agree"),
        ({"truth": lambda s: s * np.nan}, "NaN or infinity for every state"),
        ({"states": np.empty((0, 2))}, "must be real numbers"),
        ({"states": [[1.0, np.nan]]}, "holds NaN"),
        ({"states": [[1.0], [1.0, 2.0]]}, "different shapes"),
        ({"states": {}}, "Name each set"),
        ({"context": 3}, r"\(rows, 3, ...\)"),
        ({"steps": 0}, "steps must be"),
        ({"grid": [0], "truth": lambda s: s}, "other than its rows"),
        ({"checks": [checks.Predicts()]}, "dict of named checks"),
        ({"checks": {"a": checks.Predicts}}, "no named check"),
        ({"checks": {"a": checks.Check()}}, "must define errors"),
        ({"checks": {"a": checks.Avoids(lambda s: s[:, 0])}}, "True or False"),
        ({"checks": {"a": checks.Task(lambda step: 0.5)}}, "True or False"),
        ({"checks": {"a": checks.Symmetric(lambda s: s + np.random.default_rng().random())}}, "two answers"),
        ({"checks": {"a": checks.WhichLaw({"one": abs})}}, "two or more"),
    ],
)
def test_bad_input_names_its_remedy(pendulum, change, message):
    arguments = {"step": pendulum.step, "states": pendulum.states, "checks": {"a": checks.Conserves(pendulum.energy)}}
    with pytest.raises(InputError, match=message):
        phyip.examine(**arguments | change)


@pytest.fixture
def exam(pendulum):
    sets = {"near": 0.1 * pendulum.states, "<b>far</b>": pendulum.states}
    asked = battery(pendulum) | {"<script>$x^$": checks.Tracks()}
    return phyip.examine(pendulum.laws["spring"], sets, asked, truth=pendulum.step)


def test_named_sets_show_where_a_model_stops_obeying(exam):
    assert (exam["step", "near"].answer, exam["step", "<b>far</b>"].answer) == ("yes", "no")
    assert exam.table().set_index(["check", "set"]).loc[("law", "near"), "law"] == "spring"
    assert Examination.compare({"a": exam, "b": exam}).loc["b", "law (near)"] == "yes: spring"
    for key, message in (("step", "Name one of the sets"), ("what", "Unknown check"), (("step", "?"), "Unknown set")):
        with pytest.raises(InputError, match=message):
            exam[key]


def test_figures_of_several_runs_can_be_pooled(exam):
    found = exam["step", "<b>far</b>"]
    assert Estimate.across([found.value, found.value]).value == found.value.value
    assert (found.value / found.control).high < 1


def test_names_are_shown_as_text(exam):
    assert "<script>" not in exam._repr_html_()
    assert "&lt;b&gt;far" in exam._repr_html_()
    figure = exam.plot()
    figure.savefig(io.BytesIO(), dpi=20)
    assert len(figure.axes) == len(exam.findings)


def test_a_saved_examination_opens_whole(exam, tmp_path):
    exam.save(path := tmp_path / "exam.json")
    loaded = Examination.load(path)
    assert json.dumps(loaded.to_json()) == json.dumps(exam.to_json())
    assert str(loaded) == str(exam)
    assert loaded["g", "near"].constants == exam["g", "near"].constants
    whole = path.read_text()
    for text, message in (
        (whole[:-50], "damaged"),
        ("[]", "no whole examination"),
        (whole.replace('"answer": "no"', '"answer": "<b>"'), "no whole examination"),
        (whole.replace('"examination_format": 1', '"examination_format": 2'), "format version 2"),
    ):
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            Examination.load(path)


def test_it_runs_without_torch():
    code = """
import sys, numpy, phyip
from phyip import checks
phyip.examine(numpy.sin, numpy.ones((3, 2)), {"it": checks.Tracks()}, truth=numpy.sin).to_json()
print(sorted({"torch", "pandas", "matplotlib", "sympy"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))],
)
@pytest.mark.parametrize(("growth", "answer"), [(1.0, "yes"), (1.02, "no")])
def test_a_module_is_examined_on_its_own_device(device, growth, answer):
    turn = torch.nn.Linear(2, 2, bias=False)
    turn.weight.data = growth * torch.tensor([[0.96, 0.28], [-0.28, 0.96]])
    states = np.random.default_rng(0).normal(size=(100, 2))
    exam = phyip.examine(turn.to(device), states, {"energy": checks.Conserves(lambda s: (s**2).sum(1))})
    assert exam["energy"].answer == answer
