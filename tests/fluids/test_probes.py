import ast
import math
import re
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
import sympy
import torch
from sklearn.linear_model import Ridge

import phyip
from phyip.fluids import FLUID_GATE, Labelled, cases, passes
from phyip.fluids.flows import FLOWS
from phyip.fluids.labels import groups, mean_over_runs, pieces, score, true_totals
from phyip.fluids.networks import PASS_FRAMES, Network
from phyip.fluids.passes import activations
from phyip.fluids.quantities import densities, patch_state
from phyip.fluids.well import Run
from phyip.runs.settings import Settings

SMOKE = Settings("smoke", device="cpu")
CHANNELS = ["pressure", "density", "velocity_x", "velocity_y"]


def test_each_density_has_its_closed_form():
    frames = np.array([[2, 8, 3, 4], [64, 8, 0, 0]], float)[..., None, None]
    found = {name: values.ravel() for name, values in densities(frames, CHANNELS).items()}
    np.testing.assert_allclose(found["energy"], [3, 96])
    np.testing.assert_allclose(found["increment"], [np.nan, 93])
    np.testing.assert_allclose(found["kinetic"], [100, 0])
    np.testing.assert_allclose(found["entropy"], 12 * np.log([2 / 32, 2]))


def test_a_patch_keeps_the_kinetic_energy_of_its_cells():
    rng = np.random.default_rng(0)
    frames, volumes = rng.uniform(0.1, 2, (3, 4, 8, 8)), rng.uniform(1, 5, (8, 8))
    state = patch_state(frames, CHANNELS, volumes, (1, 1))
    expected = (densities(frames, CHANNELS)["kinetic"] * volumes).sum((1, 2)) / volumes.sum()
    np.testing.assert_allclose((state["rho"] * state["v"] ** 2 / 2).ravel(), expected)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (lambda rho, p, v, up: 1.45 * p + 0.42 * rho * up**2, True),
        (lambda rho, p, v, up: 1.5 * (p + rho * v**2 / 3), True),
        (lambda rho, p, v, up: 1.5 * p, False),
        (lambda rho, p, v, up: 1.5 * p - rho * v**2, False),
        (lambda rho, p, v, up: rho * v**2, False),
    ],
)
def test_a_kinetic_term_is_told_from_other_terms(formula, expected, probing_fluids):
    assert probing_fluids.has_kinetic_term(formula(*sympy.symbols("rho P v v_r"))) == expected


@pytest.mark.parametrize("name", FLOWS)
def test_unseen_parameters_are_unseen(name):
    settings, flow = Settings(device="cpu"), FLOWS[name]
    trained_on = {values for split in ("train", "valid") for values in cases.run_values(settings, name, split)}
    assert trained_on == set(flow.seen)
    case = cases.choose(settings)[name]
    for group, listed in zip(cases.GROUPS, (flow.seen, flow.between, flow.beyond), strict=True):
        runs = [Run("", 0, dict(zip(flow.parameters, values, strict=True))) for values in listed]
        assert {case.group(run) for run in runs} == {group}


def test_a_damaged_simulation_is_made_again(capsys, monkeypatch):
    monkeypatch.setattr(cases, "gather", lambda function, calls: [function(*call) for call in calls])
    file = min(cases.simulate_split(SMOKE, "blast", "valid").rglob("*.hdf5"))
    before = file.read_bytes()
    file.write_bytes(before[:1000])
    cases.simulate_split(SMOKE, "blast", "valid")
    assert "damaged" in capsys.readouterr().err
    assert file.read_bytes() == before


def test_work_on_real_data_starts_no_workers(layer, monkeypatch):
    monkeypatch.setattr("joblib.Parallel", None)
    case = cases.choose(SMOKE, layer)["layer"]
    passes._store_each(activations, {"layer": case}, [None])
    assert len(activations(case, None)["valid"]) == len(true_totals(case, "valid"))


@pytest.mark.parametrize("stem", ["11_three_flows", "12_probing_fluids"])
def test_every_experiment_on_the_flows_runs_in_turn_on_real_data(stem, request):
    source = (request.config.rootpath / "notebooks" / f"{stem}.py").read_text(encoding="utf-8")
    experiments = set(re.findall(r"^def (\w+)\(case\b", source, re.MULTILINE))
    calls = [call for call in ast.walk(ast.parse(source)) if isinstance(call, ast.Call)]
    calls = [call for call in calls if ast.unparse(call.func) in ("run.grid", "run.shipped")]
    given = {ast.unparse(call.keywords[-1]) for call in calls if ast.unparse(call.args[0]) in experiments}
    assert "**each_flow" in given
    assert all(f"{name[2:]} = each_flow |" in source for name in given - {"**each_flow"})
    assert '"in_turn": bool(well_path)' in source


def test_the_envelopes_cuts_give_no_interval_and_its_outer_cells_no_sample(copy_of):
    case = cases.choose(SMOKE, copy_of("convective_envelope_rsg"), checkpoints="account")["convection"]
    energy = true_totals(case, "test")["energy"].to_numpy()
    for estimate in (score(case, 1.5 * energy)["mape"], mean_over_runs(case, 50 + 0 * energy)):
        assert (estimate.value, estimate.low) == pytest.approx((50, math.nan), nan_ok=True)
    assert Labelled(case, "valid", []).runs == 1
    assert activations(case, None)["cells"]["volume"].min() > 0


@pytest.mark.parametrize(("factor", "fails"), [(1.01, False), (None, True), (1.3, True)])
def test_the_gate_judges_the_energy_in_the_forecast(layer, probing_fluids, monkeypatch, factor, fails):
    case = cases.choose(SMOKE, layer)["layer"]
    model = Network().model(case)
    following = {
        window.tobytes(): torch.tensor(frame)
        for piece in pieces(case, "test")
        for window, frame in zip(*piece.windows(), strict=True)
    }

    def forecast(module, inputs, output):
        if not factor:
            return inputs[0][:, -1]
        return factor * torch.stack([following[window.numpy().tobytes()] for window in inputs[0]])

    activations(case, Network())
    model.register_forward_hook(forecast)
    monkeypatch.setattr(Network, "model", lambda *_: model)
    row = probing_fluids.gate(case, Network())
    error, ratio, _ = row.values()
    assert (error.value / 100 + 1 if factor else ratio.value) == pytest.approx(factor or 1, rel=1e-4)
    assert FLUID_GATE.passes(row) != fails


def test_the_gate_agrees_with_the_streamed_pass_on_uneven_cells(copy_of, probing_fluids):
    case = cases.choose(SMOKE, copy_of("convective_envelope_rsg"), max_cells=16)["convection"]
    passed = abs(activations(case, Network())["implied"] / true_totals(case, "test")["energy"] - 1)
    examined = list(probing_fluids.energy_errors(case, Network().model(case)))
    np.testing.assert_allclose(examined, passed, rtol=1e-4)


def test_the_gate_holds_less_memory_than_is_planned_for_the_data(copy_of, probing_fluids, monkeypatch):
    monkeypatch.setattr("phyip.fluids.labels.BATCH_CELLS", 1)
    monkeypatch.setattr("phyip.fluids.reader.PIECE_BYTES", 1)  # as on the envelope, a piece is one window
    case = cases.choose(SMOKE, copy_of("convective_envelope_rsg", frames=20))["convection"]
    model = Network().model(case)
    next(pieces(case, "test"))
    tracemalloc.start()
    count = len(list(probing_fluids.energy_errors(case, model)))
    frames = tracemalloc.get_traced_memory()[1] / case.reader("test").frame_bytes
    tracemalloc.stop()
    assert count == 32
    assert frames < PASS_FRAMES


def test_the_labelled_test_windows_are_those_with_unseen_parameters(layer):
    case = cases.choose(SMOKE, layer)["layer"]
    labelled = Labelled(case, "test", ["pressure"])
    unseen = true_totals(case, "test").query("group != 'in distribution'")
    assert (labelled.runs, {str(id) for batch in labelled for id in batch.ids}) == (2, {"test 0", "test 2"})
    np.testing.assert_array_equal(np.concatenate([batch.target["energy"] for batch in labelled]), unseen["energy"])
    last = [1.5 * (batch.inputs[:, -1, 0].numpy() * batch.volumes).sum((1, 2)) for batch in labelled]
    np.testing.assert_allclose(np.concatenate(last), unseen["previous energy"], rtol=1e-5)


def test_the_summed_probe_is_the_audits_on_uneven_cells(copy_of):
    case = cases.choose(SMOKE, copy_of("convective_envelope_rsg", frames=12), max_cells=16)["convection"]
    model, reader = Network().model(case), case.reader("test")

    def batches(split):
        for piece in pieces(case, split):
            windows, following = piece.windows()
            yield phyip.Batch(windows[:, :, 1:], 1.5 * following[:, 2], volumes=reader.volumes)

    options = {"feature_axis": 1, "controls": (), "alpha": 1.0}
    report = phyip.audit(model, list(batches("valid")), list(batches("test")), "network.neck", **options)
    found = activations(case, Network())
    probe = phyip.fit_probe(found["valid"], true_totals(case, "valid")["energy"], 1.0, standardise=True)
    assert score(case, probe.predict(found["test"]))["rmse"].value == pytest.approx(report.estimate("rmse").value, 1e-3)


def test_the_flattened_baseline_is_ridge_on_every_cell(layer, probing_fluids):
    case = cases.choose(SMOKE, layer)["layer"]
    fitting, test = (np.concatenate([p.windows()[0][:, -1] for p in pieces(case, s)]) for s in ("valid", "test"))
    scale, energy = (fitting - fitting.mean(0)).std((0, 2, 3), keepdims=True), true_totals(case, "valid")["energy"]
    direct = Ridge(100).fit((fitting / scale).reshape(len(fitting), -1), energy)
    reduced = probing_fluids.flattened(case, alpha=100)
    np.testing.assert_allclose(reduced, direct.predict((test / scale).reshape(len(test), -1)), rtol=1e-4)


def test_a_blind_backbone_holds_nothing_until_it_is_tuned(layer, probing_fluids):
    case, blind = cases.choose(SMOKE, layer)["layer"], Network(kind="blind")
    assert np.ptp(activations(case, blind)["test"], axis=0).max() < 1e-6
    assert np.ptp(activations(case, Network(kind="untrained"))["test"], axis=0).max() > 1e-3
    full, last = (probing_fluids.fine_tune(case, blind, method)["prediction"] for method in ("full", "last_layer"))
    assert np.ptp(full) > 100 * np.ptp(last)


def test_scores_are_on_unseen_parameters_unless_there_are_none(layer, copy_of):
    case = cases.choose(SMOKE, layer)["layer"]
    test = true_totals(case, "test")
    seen = (test["group"] == cases.SEEN).to_numpy()
    wrong_where_seen = test["energy"].to_numpy() * np.where(seen, 1.5, 1)
    assert score(case, wrong_where_seen)["mape"].value == 0
    assert score(case, wrong_where_seen, group=cases.SEEN)["mape"].value == pytest.approx(50)
    assert [mean_over_runs(case, seen, group).value for group in ("OOD", cases.SEEN)] == [0, 1]

    case = cases.choose(SMOKE, copy_of("supernova_explosion_64"))["blast"]
    assert groups(case) == [cases.SEEN]
    assert score(case, 1.5 * true_totals(case, "test")["energy"].to_numpy())["mape"].value == pytest.approx(50)


@pytest.mark.parametrize("level", ["box", "patch"])
@pytest.mark.parametrize(("factor", "gap"), [(1.5, 0), (1.2, 0.2)])
def test_a_formula_is_judged_by_its_distance_from_the_gas_law(layer, probing_fluids, level, factor, gap):
    law = SimpleNamespace(predict=lambda state: factor * state["P"])
    row = probing_fluids.try_formula(cases.choose(SMOKE, layer)["layer"], law, level)
    assert (row["gap"].value, row["mape"].value / 100) == pytest.approx((gap, gap), abs=1e-9)


def test_a_pass_holds_no_more_memory_on_ten_times_the_data(copy_of, tmp_path, monkeypatch):
    monkeypatch.setattr("phyip.fluids.passes.CELL_ROWS", 400)

    def peak(copies):
        root = copy_of("turbulent_radiative_layer_2D", tmp_path / str(copies), frames=12, copies=copies)
        case = cases.choose(SMOKE, root)["layer"]
        case.runs("test")
        tracemalloc.start()
        activations.__wrapped__(case, None)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(10) < 1.25 * peak(1)
