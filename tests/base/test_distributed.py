import socket
import sys

import numpy as np
import pytest
import torch
from torch import nn

from phyip import InputError, archive, fit_probe
from phyip.distributed import share
from phyip.runs.scale.distributed import joined
from phyip.runs.settings import Settings
from phyip.training import bfloat16, train

TWO_GPUS = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
ONE_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=TWO_GPUS)])
def group(request, toy, spawn, tmp_path_factory):
    """What each of two processes saw, and all that they printed. They get the environment that torchrun gives."""
    folder = tmp_path_factory.mktemp("group")
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    shared = {"TORCHELASTIC_RUN_ID": "test", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", **meeting}
    shared |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "PHYIP_STORE": str(folder / "store")}
    code = f"import toy; toy.in_a_group({str(folder)!r}, {request.param!r})"
    ranks = [spawn(code, RANK=rank, LOCAL_RANK=rank, **shared) for rank in "01"]
    for rank in ranks:
        rank.join(300)
    printed = "".join(log.read_text() for log in folder.glob("*.log"))
    assert [rank.exitcode for rank in ranks] == [0, 0], printed
    return archive.load(folder / "0.npz"), archive.load(folder / "1.npz"), printed


def distance(first, second, skip=()):
    return max(np.abs(np.subtract(first[name], second[name])).max() for name in first if not name.endswith(skip))


@pytest.mark.parametrize("case", ["uneven", "accumulated"])
def test_two_processes_train_as_one_does_on_a_batch_of_seven(group, toy, case):
    alone = toy.trained(*toy.problem())
    assert distance(alone, toy.outcome(toy.problem()[0], alone["log"])) > 1e-2
    assert distance(group[0][case], alone) < 1e-5
    np.testing.assert_equal(group[0][case], group[1][case])


def test_batch_norm_sees_one_piece_at_a_time_and_every_rank_ends_with_the_same_statistics(group, toy):
    in_two_pieces = toy.trained(*toy.problem(nn.BatchNorm1d(8), rows=8), micro_batches=2)
    assert distance(group[0]["batch norm"], in_two_pieces, ("running_mean", "running_var", "tracked")) < 1e-4
    np.testing.assert_equal(group[0]["batch norm"], group[1]["batch norm"])


def test_two_processes_train_in_mixed_precision(group):
    assert 1e-5 < distance(group[0]["mixed"], group[0]["uneven"]) < 3e-2
    np.testing.assert_equal(group[0]["mixed"], group[1]["mixed"])


def test_a_batch_with_fewer_rows_than_processes_is_refused(group):
    assert all("1 rows cannot be cut into 2 pieces" in rank["one row"] for rank in group[:2])


def test_one_rank_fine_tunes_and_loads_by_itself(group, toy):
    model, loss_at = toy.problem()
    toy.trained(model, loss_at)
    assert distance(group[1]["tuned alone"], toy.trained(model, loss_at)) < 1e-5
    np.testing.assert_equal(group[1]["loaded alone"], group[0]["whole"])


def test_a_group_resumes_to_the_same_weights(group):
    for rank in group[:2]:
        assert rank["steps"] == list(range(50, 60))
        np.testing.assert_equal(rank["resumed"], group[0]["whole"])


def test_only_rank_0_writes_and_prints(group):
    assert (group[0]["writes"] > 0, group[1]["writes"]) == (True, 0)
    assert group[2].count("phyip: pretraining whole") == 1


@pytest.mark.parametrize("alpha", [2.0, "auto"])
@pytest.mark.parametrize("rows_in_rank_0", [0, 8, 23])
def test_a_sharded_probe_is_the_probe_of_all_rows(group, toy, rows_in_rank_0, alpha):
    features, targets, weights = toy.probe_data()
    alone, sharded = fit_probe(features, targets, alpha, weights=weights), group[0]["probes"][rows_in_rank_0, alpha]
    assert sharded["alpha"] == pytest.approx(alone.alpha)
    np.testing.assert_allclose(sharded["weight"], alone.weight, atol=1e-8)
    np.testing.assert_allclose(sharded["bias"], alone.bias, rtol=1e-7)
    np.testing.assert_equal(group[1]["probes"][rows_in_rank_0, alpha], sharded)


def test_moments_merge_across_ranks_without_losing_digits(group, toy):
    rows = np.concatenate(toy.probe_data()[:2], -1)[:, 0]
    total, mean, scatter = group[1]["probes"]["moments"]
    assert total == 23
    np.testing.assert_allclose(mean, rows.mean(0))
    np.testing.assert_allclose(scatter, 22 * np.cov(rows.T), atol=1e-7)


@pytest.mark.parametrize(
    ("case", "message"),
    [("nan", "Rank 1: The features hold NaN"), ("widths", "ranks differ"), ("empty", "nothing to fit")],
)
def test_bad_rows_in_one_rank_are_an_error_in_all(group, case, message):
    assert all(message in rank["probes"][case] for rank in group[:2])


def test_without_torchrun_a_process_is_alone(toy):
    features, targets, _ = toy.probe_data()
    with joined(Settings(device="cpu")):
        assert not torch.distributed.is_initialized()
        assert range(5)[share(5)] == range(5)
        probe = fit_probe(features, targets, "auto", distributed=True)
    np.testing.assert_allclose(probe.weight, fit_probe(features, targets, "auto").weight, atol=1e-8)


def test_micro_batches_of_unequal_size_add_up_to_the_batch(toy):
    model, loss_at = toy.problem()
    sizes = []
    model.lift.register_forward_hook(lambda _, inputs, __: sizes.append(len(inputs[0])))
    assert distance(toy.trained(model, loss_at, micro_batches=3), toy.trained(*toy.problem())) < 1e-5
    assert sizes == [3, 2, 2] * 12


@pytest.mark.parametrize(
    ("batches", "pieces", "message"),
    [((), 2, "distributed.share"), ((4, 5), 2, "multiple of 2"), ((4,), 5, "cannot be cut"), ((4,), 0, "at least 1")],
)
def test_a_loss_that_cannot_be_cut_exactly_is_refused(toy, batches, pieces, message):
    model = nn.Linear(1, 1)

    def loss_at(_):
        return model.bias.sum() + sum(model(torch.ones(rows, 1)[share(rows)]).mean() for rows in batches)

    with pytest.raises(InputError, match=message):
        train(model, loss_at, toy.SHORT, micro_batches=pieces)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=ONE_GPU)])
def test_mixed_precision_computes_in_bfloat16_and_keeps_the_weights_wide(toy, device):
    model, loss_at = toy.problem(device=device)
    types = set()
    model.head.register_forward_hook(lambda _, __, output: types.add(output.dtype))
    assert distance(toy.trained(model, loss_at, mixed_precision=True), toy.trained(*toy.problem())) < 3e-2
    assert types == {torch.bfloat16}
    assert {parameter.dtype for parameter in model.parameters()} == {torch.float32, torch.cfloat}


def test_an_fft_is_widened_where_autocast_does_not_do_it():
    x = torch.arange(6.0).view(2, 3)
    with bfloat16(torch.device("cpu")), torch.autocast("cpu", enabled=False):
        assert torch.equal(torch.fft.rfftn(input=x.bfloat16()), torch.fft.rfftn(x))


def test_the_manual_gives_the_slurm_examples_own_command(request):
    root = request.config.rootpath
    [command] = [line for line in (root / "book/guide/scale.md").read_text().splitlines() if line.startswith("sbatch")]
    assert command in (root / "examples/pretrain.sbatch").read_text()


@pytest.mark.parametrize(("kernel", "groups"), [(3, 1), (7, 32)])
def test_mixed_precision_gives_the_gradient_of_a_kernel_deeper_than_its_grid(kernel, groups):
    torch.manual_seed(0)
    layer = nn.Conv3d(32, 32, kernel, padding=kernel // 2, groups=groups)
    x = torch.randn(3, 2, 4, 4, 32).movedim(-1, 1).bfloat16()
    (expected,) = torch.autograd.grad(layer(x.float()).square().sum(), layer.weight)
    with bfloat16(torch.device("cpu")):
        loss = layer(x).float().square().sum()
    (found,) = torch.autograd.grad(loss, layer.weight)
    assert (found - expected).abs().max() < 0.03 * expected.abs().max()
