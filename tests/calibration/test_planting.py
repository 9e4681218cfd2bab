import copy

import pytest
import torch

from phyip.calibration import DEVELOPMENT, HELD_OUT, KINDS, architectures, plant
from phyip.calibration.laws import Force, variants
from phyip.calibration.trials import truth


def states(network, rows=256):
    return 3 * torch.rand(rows, *network.shape, generator=torch.Generator().manual_seed(0)) - 1.5


@pytest.mark.parametrize("name", ["Convolution", "Recurrent", "Hamiltonian", "Potential"])
def test_the_network_that_trains_is_the_one_that_is_audited(name):
    network = getattr(architectures, name)().double()
    x = states(network, 5).double()
    torch.testing.assert_close(network.train()(x), network.eval()(x))


@pytest.mark.parametrize("name", ["Perceptron", "Recurrent", "Transformer", "Hamiltonian"])
def test_a_network_trains_in_a_batch_as_it_does_alone(name, store):
    first, second = (getattr(architectures, name)() for _ in range(2))
    alone, before, x = copy.deepcopy(first), copy.deepcopy(first), states(first)
    law = Force(DEVELOPMENT["pendulum"], first.variables, 2.0)
    labels = torch.stack([first.labels(law, x), -30 * first.labels(law, x)])
    architectures.train_together([first, second], x, labels, torch.ones_like(labels), 4)
    architectures.train_together([alone], x, labels[:1], torch.ones_like(labels[:1]), 4)
    together, apart, untrained = (network.eval()(x).detach() for network in (first, alone, before))
    assert (together - apart).abs().max() < 0.01 * (together - untrained).abs().max()


def test_trained_weights_are_kept_under_their_labels(store):
    start = architectures.Perceptron()
    x = states(start)
    for label, files in ((1.0, 1), (1.0, 1), (2.0, 2)):
        architectures.train_together([copy.deepcopy(start)], x, torch.full((1, 256), label), torch.ones(1, 256), 2)
        assert len(list(store.rglob("*.npz"))) == files


@pytest.mark.parametrize("family", [*DEVELOPMENT.values(), *HELD_OUT.values()], ids=[*DEVELOPMENT, *HELD_OUT])
def test_every_variant_of_a_law_is_another_law(family):
    network = architectures.Perceptron()
    x = states(network)
    target = Force(family, network.variables, family.constants[0], drag=0.4, decades=2)
    _, *others = (law(x) / target.mass(x) for law in variants(target, -family.step).values())
    own = target(x) / target.mass(x)
    assert min((other - own).square().mean().sqrt() / own.std() for other in others) > 0.03


def test_the_families_are_apart_and_every_kind_meets_each():
    assert not DEVELOPMENT.keys() & HELD_OUT.keys()
    for kind in KINDS.values():
        met = {(index % len(HELD_OUT), kind.taught[index % len(kind.taught)]) for index in range(20)}
        assert len(met) == len(HELD_OUT) * len(set(kind.taught))


def test_a_side_branch_carries_the_target_and_leaves_the_output_alone():
    [case] = plant("side branch", "development", [0])
    known = truth(case)
    assert (known["holds"], known["carries"], known["offered"]) == ("varying inertia", "target", False)
    torch.testing.assert_close(case.model(case.fresh), case.model.used(case.fresh))


def test_an_untrained_network_holds_no_law():
    [case] = plant("parametrised layers", "development", [3])
    assert truth(case)["holds"] == "none"
