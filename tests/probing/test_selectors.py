"""Keys, items and tokens at the end of a layer's name."""

import warnings
from collections import OrderedDict, namedtuple
from dataclasses import dataclass

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from phyip import InputError, capture, editing, list_layers, removing
from phyip.probing.capturing import activations, find_layers, module_of, noting_keys

Pair = namedtuple("Pair", ["aux", "hidden"])


@dataclass(frozen=True, slots=True)
class Frozen:
    aux: torch.Tensor
    hidden: torch.Tensor


class Mirrored(dict):
    def __init__(self, **items):
        super().__init__(**items)
        self.__dict__ = self


class Dotted(dict):
    __getattr__ = dict.__getitem__


KINDS = [dict, OrderedDict, Mirrored, Dotted, Pair, Frozen]


class Block(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.kind = kind

    def forward(self, x):
        return self.kind(aux=x, hidden=x)  # one tensor under both keys


class Blocks(nn.Module):
    def __init__(self, kind=dict):
        super().__init__()
        self.blocks = nn.ModuleList([Block(kind), Block(kind)])

    def forward(self, x):
        return self.blocks[0](x), self.blocks[1](2 * x)


def part(output, key):
    return output[key] if type(output) in (dict, OrderedDict) else getattr(output, key)


X = torch.arange(24.0).reshape(2, 3, 4) + 1


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_picked_token_of_the_picked_key_is_edited_and_the_type_is_kept(kind):
    model, x, expected = Blocks(kind), X.clone(), X.clone()
    expected[:, -1] = 0
    with editing(model, "blocks.0[hidden][:, -1]", lambda token: token.zero_()):
        output, _ = model(x)
    assert type(output) is kind
    assert torch.equal(part(output, "hidden"), expected)
    assert torch.equal(part(output, "aux"), X)
    assert torch.equal(x, X)


@pytest.mark.parametrize("kind", KINDS)
def test_a_direction_is_removed_from_a_key_of_every_layer_of_a_glob(kind):
    model = Blocks(kind)
    with removing(model, "blocks.*['hidden']", [1.0, 0, 0, 0]):
        outputs = model(X)
    for output in outputs:
        assert torch.equal(part(output, "hidden"), part(output, "aux") * torch.tensor([0, 1, 1, 1]))


def test_selectors_index_as_python_does():
    model = Blocks(lambda aux, hidden: (aux, [hidden + 1, {"a.b": hidden + 2, 3: hidden + 3}]))
    expected = {
        "[1][0]": X + 1,
        "[1]": X + 1,
        "[-1][1]['a.b'][:, 0]": X[:, 0] + 2,
        "[1][1][3][..., 1:3]": X[..., 1:3] + 3,
        "[:, ::2, -1]": X[:, ::2, -1],
        "[0][-1]": X[-1],
    }
    found = capture(model, X, [f"blocks.0{selector}" for selector in expected])
    assert {name: h.tolist() for name, h in found.items()} == {f"blocks.0{s}": h.tolist() for s, h in expected.items()}


def test_names_keep_their_selectors():
    model = Blocks()
    assert find_layers(model, "blocks.*[hidden][:, 0]") == ["blocks.0[hidden][:, 0]", "blocks.1[hidden][:, 0]"]
    assert module_of(model, "blocks.1[hidden]") is model.blocks[1]


def test_a_module_may_have_brackets_in_its_own_name():
    model = nn.Sequential(OrderedDict({"a[0]": nn.Identity()}))
    found = capture(model, X, ["a[0]", "a[0][:, 1]"])
    assert torch.equal(found["a[0]"], X)
    assert torch.equal(found["a[0][:, 1]"], X[:, 1])


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ("blocks.0[hiden]", r"\[aux\], \[hidden\]"),
        ("blocks.0[:, 0]", r"one of \[aux\], \[hidden\]"),
        ("blocks.0[aux][:, 3]", r"shape \(2, 3, 4\)"),
        ("blocks.0[aux][more]", "no key 'more'"),
        ("blocks.0[:, 1+1]", "Cannot read"),
        ("blocks.0[aux", "Cannot read"),
        ("block.0[aux]", "nearest are: 'blocks.0'"),
    ],
)
def test_a_wrong_selector_says_what_would_be_right(layer, message):
    with pytest.raises(InputError, match=message):
        capture(Blocks(), X, layer)


def test_an_item_of_a_lone_tensor_is_not_taken_for_its_first_row():
    with pytest.raises(InputError, match="returns one tensor"):
        capture(nn.Sequential(nn.Identity()), X, "0[0]")


@pytest.mark.parametrize("kind", [dict, Frozen])
def test_taking_the_first_of_several_keys_warns_and_names_them(kind):
    model, keys = Blocks(kind), r"'blocks.0\[aux\]', 'blocks.0\[hidden\]'"
    with pytest.warns(UserWarning, match=keys):
        capture(model, X, "blocks.0")
    with pytest.warns(UserWarning, match=keys), removing(model, "blocks.0", torch.eye(4)):
        assert not part(model(X)[0], "aux").any()
    with warnings.catch_warnings(action="error"):
        activations(model, X, ["blocks.0"])
        capture(Blocks(Pair), X, "blocks.0")


def test_editing_a_layer_that_never_runs_warns():
    model = Blocks()
    with pytest.warns(UserWarning, match="nothing was edited"), editing(model, "blocks", torch.zeros_like):
        model(X)


def test_every_listed_key_can_be_captured_and_the_floating_ones_are_tried():
    model = Blocks(lambda aux, hidden: {"ids": aux.long(), "it's": hidden, "0": [hidden[:, 0], hidden[0]]})
    with noting_keys(model, ["blocks.0", "blocks.1[ids]"]) as names:
        model(X)
    assert names == ['blocks.0["it\'s"]', "blocks.0['0'][0]", "blocks.0['0'][1]", "blocks.1[ids]"]
    shapes = list_layers(model, X).set_index("layer")["shape"]
    assert {name: h.shape for name, h in capture(model, X, names).items()} == shapes[names].to_dict()


def test_one_token_of_a_packed_sequence_is_edited():
    model, lengths = nn.Sequential(nn.GRU(4, 5, batch_first=True)), [2, 3]
    packed = pack_padded_sequence(X, lengths, batch_first=True, enforce_sorted=False)
    expected = capture(model, packed, "0")["0"]
    expected[:, 1] *= -1
    with editing(model, "0[:, 1]", torch.neg):
        output, _ = model(packed)
    assert isinstance(output, PackedSequence)
    assert torch.equal(pad_packed_sequence(output, batch_first=True)[0], expected)
