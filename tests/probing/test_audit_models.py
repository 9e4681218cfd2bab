import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import phyip


class Wrapped(nn.Module):
    def __init__(self, run, **parts):
        super().__init__()
        self.run = run
        for name, part in parts.items():
            self.add_module(name, part)

    def forward(self, *args, **kwargs):
        return self.run(self, *args, **kwargs)


def readout_of(model, layer, run=None):
    """A target that the layer holds exactly, found without phyip."""
    reference = copy.deepcopy(model).eval().requires_grad_(False)
    return lambda x: (run(reference, x) if run else reference.get_submodule(layer)(x))[..., 0].clone()


def test_a_model_in_training_mode_comes_back_untouched(data):
    model = nn.Sequential(nn.Linear(8, 12), nn.BatchNorm1d(12), nn.Dropout(0.5), nn.Tanh(), nn.Linear(12, 1))
    model(torch.randn(30, 8)).sum().backward()
    model[3].eval()
    before, gradient, rng = copy.deepcopy(model.state_dict()), model[0].weight.grad.clone(), torch.get_rng_state()
    report = phyip.audit(model, *data(readout_of(model, "0")), "2")
    assert report.estimate().value == pytest.approx(1)
    assert all(torch.equal(tensor, before[name]) for name, tensor in model.state_dict().items())
    assert [module.training for module in model] == [True, True, True, False, True]
    assert torch.equal(model[0].weight.grad, gradient)
    assert torch.equal(torch.get_rng_state(), rng)
    assert not any(module._forward_hooks for module in model.modules())


def test_an_in_place_activation_does_not_reach_the_probe_or_the_data(data):
    model = nn.Sequential(nn.Identity(), nn.ReLU(inplace=True))
    train, test = data(lambda x: x[:, 0].clone())
    assert phyip.audit(model, train, test, "0").estimate().value == pytest.approx(1)
    assert train[0][0].min() < 0


@pytest.mark.parametrize(
    ("part", "run"),
    [
        (nn.LSTM(4, 6, batch_first=True), lambda m, x: m.part(x)[0]),
        (nn.MultiheadAttention(4, 2, batch_first=True), lambda m, x: m.part(x, x, x)[0]),
        (nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), lambda m, x: m.part(x)),
    ],
)
def test_tuple_outputs_and_torchs_own_layers(data, part, run):
    model = Wrapped(run, part=part)
    report = phyip.audit(model, *data(readout_of(model, "part", run), (5, 4), 30), "part")
    assert report.estimate().value == pytest.approx(1, abs=1e-4)
    assert set(report.draws["kind"]) == {"reinitialised", "permuted"}


def test_a_time_major_layer(data):
    def run(m, x):
        return m.part(x.transpose(0, 1))[0].transpose(0, 1)

    model = Wrapped(run, part=nn.GRU(4, 6))
    report = phyip.audit(model, *data(readout_of(model, "part", run), (5, 4), 30), "part", batch_axis=1)
    assert report.estimate().value == pytest.approx(1, abs=1e-4)


def test_dict_and_tuple_inputs(data):
    model = Wrapped(lambda m, a, b, scale: m.part(scale * (a + b)), part=nn.Linear(4, 4))
    splits = data(lambda x: x[:, 0] + x[:, 4])
    for pack in (lambda x: {"b": x[:, 4:], "a": x[:, :4], "scale": 2.0}, lambda x: (x[:, :4], x[:, 4:], 2.0)):
        report = phyip.audit(model, *([(pack(x), y) for x, y in split] for split in splits))
        assert (report.estimate().value, report.estimate(method="raw_input").value) == pytest.approx((1, 1), abs=1e-4)


def test_a_layer_called_several_times(data):
    model = Wrapped(lambda m, x: [m.part(x[:, t]) for t in range(3)], part=nn.Identity())
    last, every = data(lambda x: x[:, 2, 0], (3, 4), 40), data(lambda x: x[..., 0], (3, 4), 40)
    assert phyip.audit(model, *last, "part", calls=-1).estimate().value == pytest.approx(1)
    for layers in ("part", None):
        with pytest.raises(phyip.InputError, match=r"'part' runs 3 times.*calls=0"):
            phyip.audit(model, *last, layers)
    assert phyip.audit(model, *last, "part", calls=0).estimate().value < 0.1
    assert phyip.audit(model, *every, "part", calls="stack").estimate().value == pytest.approx(1)


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_other_precisions(trained, data, dtype):
    model = copy.deepcopy(trained).to(dtype)
    assert phyip.audit(model, *data()).verdict["test"] == "learned"
    assert (
        phyip.audit(model, *([(x.to(dtype), y.to(dtype)) for x, y in s] for s in data())).verdict["test"] == "learned"
    )


def test_loaders_and_numpy_batches_give_the_result_of_a_list(trained, data):
    train, test = data()
    dataset = TensorDataset(*map(torch.cat, zip(*train, strict=True)))
    arrays = [(x.double().numpy(), y.numpy()) for x, y in train]
    listed = phyip.audit(trained, train, test)
    shuffled = phyip.audit(trained, DataLoader(dataset, batch_size=37, shuffle=True), test)
    np.testing.assert_allclose(shuffled.scores["r2"], listed.scores["r2"], atol=1e-4)
    assert phyip.audit(trained, arrays, test).estimate().value == pytest.approx(listed.estimate().value, abs=1e-3)


def test_all_layers_share_one_forward_pass(trained, data):
    passes = []
    with trained.register_forward_pre_hook(lambda *_: passes.append(1)):
        phyip.audit(trained, *data(), "*", controls=())
    # Four batches, one look at the outputs, and two passes to see whether the chosen layer matters.
    assert len(passes) == 4 + 1 + 2


def test_a_layer_whose_output_is_discarded_gets_a_warning(data):
    model = Wrapped(lambda m, x: (m.dead(x), m.live(x))[1], dead=nn.Linear(8, 4), live=nn.Linear(8, 4))
    with pytest.warns(UserWarning, match="'dead' does not affect"):
        assert phyip.audit(model, *data(), "dead").warnings
    assert not phyip.audit(model, *data(), "live").warnings


def test_testing_on_the_training_data_gets_a_warning(trained, data):
    train, _ = data()
    with pytest.warns(UserWarning, match="300 trajectories of split 'test' are also in the training data"):
        phyip.audit(trained, train, train[:1], controls=())


def test_a_glob_passes_over_layers_that_do_not_fit(data):
    model = nn.Sequential(nn.Linear(4, 4), nn.Flatten())
    report = phyip.audit(model, *data(lambda x: x[..., 0], (5, 4), 20), "*")
    assert report.layer == "0"
    assert "layers 1" in report.skipped


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_on_the_gpu(trained, data):
    assert phyip.audit(copy.deepcopy(trained).cuda(), *data()).verdict["test"] == "learned"


def test_threads_do_not_change_the_result(trained, data):
    alone = phyip.audit(trained, *data(), draws=4)
    torch.set_num_threads(2)
    try:
        np.testing.assert_allclose(phyip.audit(trained, *data(), draws=4).scores["r2"], alone.scores["r2"], atol=1e-5)
    finally:
        torch.set_num_threads(1)


def test_a_padded_encoder_keeps_its_padding():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 1)
    inputs = {"src": torch.randn(3, 10, 4), "src_key_padding_mask": (torch.arange(10) >= 7).expand(3, 10)}
    assert phyip.capture(encoder, inputs, "layers.0")["layers.0"].shape == (3, 10, 4)
    assert torch.backends.mha.get_fastpath_enabled()


def test_a_position_table_does_not_set_the_layout(data):
    model = Wrapped(lambda m, x: m.body(x) + m.pos(torch.arange(16)), pos=nn.Embedding(16, 4), body=nn.Identity())
    assert phyip.audit(model, *data(lambda x: x[..., 0], (16, 4), 16), controls=None).layer == "body"


def test_a_model_that_differentiates_and_keeps_state(data):
    def run(m, x):
        m.latest = x
        return torch.autograd.grad(m.energy(x.requires_grad_()).square().sum(), x)[0]

    model = Wrapped(run, energy=nn.Linear(8, 8))
    assert phyip.audit(model, *data(lambda x: x[:, 0]), draws=4).estimate().value > 0.99
    assert not hasattr(model, "latest")
    assert model.energy.weight.grad is None


def test_one_module_under_two_names_needs_a_choice_of_call():
    shared = nn.Tanh()
    with pytest.raises(phyip.InputError, match="'0' runs 2 times"):
        phyip.capture(nn.Sequential(shared, nn.Linear(2, 3), shared), torch.ones(1, 2), "0")


def test_numpy_options_and_a_mask_shaped_like_the_target(trained, data, tmp_path):
    splits = ([phyip.Batch(x, y[:, None], mask=x[:, 2:3] > 0) for x, y in split] for split in data())
    phyip.audit(trained, *splits, feature_axis=np.int64(1), calls=np.int64(0), draws=4).save(tmp_path / "report")
    assert phyip.Report.load(tmp_path / "report").settings["feature_axis"] == 1
