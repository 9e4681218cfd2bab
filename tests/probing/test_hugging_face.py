"""Tiny models built from configurations. Nothing is downloaded."""

import copy

import numpy as np
import pytest
import torch
import transformers as hf

import phyip
from phyip.adaptation import weight_change
from phyip.probing.random_weights import permuted, reinitialised
from phyip.runs import seeded
from phyip.vision import import_torchvision

import_torchvision()
from chronos.chronos_bolt import ChronosBoltModelForForecasting, ChronosBoltPipeline  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

WORDS, LENGTH, ROWS = 12, 7, 40
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
T5 = {"d_model": 16, "d_ff": 24, "d_kv": 8, "num_layers": 2, "num_heads": 2, "decoder_start_token_id": 0}
BOLT = {"context_length": 64, "prediction_length": 4, "input_patch_size": 4, "input_patch_stride": 4}
BOLT |= {"quantiles": [0.1, 0.5, 0.9], "use_reg_token": True}
TEXT = {"vocab_size": WORDS, "bos_token_id": 1, "eos_token_id": 2}
# How to build each model, and the names of its blocks.
MODELS = {
    "bert": (lambda: hf.BertModel(hf.BertConfig(**TEXT, **SIZES)), "encoder.layer.*"),
    "gpt2": (lambda: hf.GPT2LMHeadModel(hf.GPT2Config(**TEXT, n_embd=16, n_layer=2, n_head=2)), "transformer.h.*"),
    "llama": (lambda: hf.LlamaForCausalLM(hf.LlamaConfig(**TEXT, **SIZES, tie_word_embeddings=True)), "model.layers.*"),
    "t5": (lambda: hf.T5ForConditionalGeneration(hf.T5Config(vocab_size=WORDS, **T5)), "encoder.block.*"),
    "chronos": (lambda: ChronosBoltModelForForecasting(hf.T5Config(chronos_config=BOLT, **T5)), "encoder.block.*"),
}
OF_TEXT = ["bert", "gpt2", "llama", "t5"]


def build(name, seed=0):
    with seeded(seed):
        return MODELS[name][0]().eval()


def sentences(name, seed, junk=np.nan):
    """Padded on the right, as a tokeniser gives them. The target is a number for each word, and junk for padding."""
    with seeded(seed):
        real = torch.arange(LENGTH) < torch.randint(4, LENGTH + 1, (ROWS, 1))
        words = torch.randint(3, WORDS, (ROWS, LENGTH)) * real
    decoder = {"decoder_input_ids": words[:, :3]} if name == "t5" else {}
    inputs = hf.BatchEncoding({"input_ids": words, "attention_mask": real.long(), **decoder})
    return inputs, torch.where(real, words.float().sin(), junk)


def unpadded(inputs, target):
    """The same sentences in batches of one length, with no mask."""
    lengths = inputs["attention_mask"].sum(1)
    return [
        ({k: x[lengths == n, :n] for k, x in inputs.items() if k != "attention_mask"}, target[lengths == n, :n])
        for n in lengths.unique()
    ]


@pytest.mark.parametrize("name", OF_TEXT)
@pytest.mark.parametrize("whole", [False, True])
def test_the_attention_mask_leaves_padding_out(name, whole):
    model, padded = build(name), [[sentences(name, seed)] for seed in (0, 1)]

    def r2(splits):
        splits = [[(x, y.nanmean(1) if whole else y) for x, y in split] for split in splits]
        report = phyip.audit(model, *splits, MODELS[name][1], controls=(), alpha=1.0)
        return report.scores["r2"].to_numpy()

    np.testing.assert_allclose(r2(padded), r2([unpadded(*split[0]) for split in padded]), atol=1e-4)


@pytest.mark.parametrize("how", ["special_tokens_mask", "slice"])
def test_special_tokens_need_no_target(how):
    def split(seed):
        inputs, target = sentences("bert", seed)
        inputs["input_ids"][:, 0], target[:, 0] = 1, np.nan
        if how == "slice":
            return [(inputs, target[:, 1:])]
        return [(inputs | {"special_tokens_mask": (inputs["input_ids"] < 3).long()}, target)]

    layer, test = "encoder.layer.0" + "[:, 1:]" * (how == "slice"), split(1)
    report = phyip.audit(build("bert"), split(0), test, layer, controls=())
    np.testing.assert_array_equal(np.isnan(report.predictions["test"]), test[0][1].isnan())


def test_a_mask_of_ones_own_joins_the_attention_mask():
    rows = torch.arange(ROWS) % 2 == 0
    train, test = ([phyip.Batch(*sentences("gpt2", seed), mask=rows)] for seed in (0, 1))
    report = phyip.audit(build("gpt2"), train, test, "transformer.h.0", controls=())
    np.testing.assert_array_equal(np.isnan(report.predictions["test"]), test[0].target.isnan() | ~rows[:, None])


def test_each_stack_has_its_own_mask():
    def split(seed):
        (source, _), (other, target) = sentences("t5", seed), sentences("t5", seed + 2)
        return [(source | {f"decoder_{key}": other[key] for key in ("input_ids", "attention_mask")}, target)]

    model, train, test = build("t5"), split(0), split(1)
    report = phyip.audit(model, train, test, "decoder.block.*", controls=())
    np.testing.assert_array_equal(np.isnan(report.predictions["test"]), test[0][1].isnan())
    with pytest.raises(phyip.InputError, match="one stack at a time"):
        phyip.audit(model, train, test, "*.block.*")
    assert phyip.compare(model, model, test, "*.block.*").layers["cka"].tolist() == pytest.approx([1] * 4)


@pytest.mark.parametrize("name", OF_TEXT)
def test_every_rung_runs_and_the_model_comes_back_as_it_was(name):
    model, (inputs, target) = build(name).train(), sentences(name, 1)
    weights, asking = copy.deepcopy(model.state_dict()), inputs | {"output_hidden_states": True}
    report = phyip.audit(
        model,
        [sentences(name, 0)],
        [(asking, target)],
        MODELS[name][1],
        rivals={"cosine": lambda x: x["input_ids"].cos()},
        intervene=True,
        implied=lambda x, output: x["input_ids"].sin() + 0 * output[0].sum(),
    )
    assert report.verdict == {"test": "trivial"}  # a function of the word is linear in its indicator
    assert "not asked" not in report.answers().values()
    assert model.training
    assert all(torch.equal(weights[key], value) for key, value in model.state_dict().items())
    output = model(**asking)
    assert len(output.encoder_hidden_states if name == "t5" else output.hidden_states) == 3


def test_capture_and_editing_open_a_model_output():
    model, (inputs, _) = build("t5"), sentences("t5", 0)
    output, layer = model(**inputs), "encoder[last_hidden_state]"
    torch.testing.assert_close(phyip.capture(model, inputs, layer)[layer], output.encoder_last_hidden_state)
    with phyip.editing(model, layer, torch.zeros_like):
        edited = model(**inputs)
    assert not edited.encoder_last_hidden_state.any()
    assert not torch.equal(edited.logits, output.logits)


@pytest.mark.parametrize("name", MODELS)
def test_random_weights_come_from_the_models_own_initialiser(name, tmp_path, monkeypatch):
    trained = build(name)
    for parameter in trained.parameters():
        parameter.data += 5
    trained.save_pretrained(tmp_path)
    loaded = type(trained).from_pretrained(tmp_path)
    with seeded(0):
        drawn = reinitialised(loaded)
    # Or else the constructor itself passes over Chronos's scheme for its patch embeddings.
    monkeypatch.setattr(ChronosBoltModelForForecasting, "is_custom_code", classmethod(lambda kind: False))
    for (key, new), own in zip(drawn.named_parameters(), build(name, 1).parameters(), strict=True):
        size = [float(x.detach().square().mean().sqrt()) for x in (new, own)]
        assert size[0] == pytest.approx(size[1], rel=0.5 if new.numel() < 200 else 0.2), key


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_tied_weights_stay_tied_and_count_once(name):
    model, layer = build(name), MODELS[name][1].replace("*", "1")
    tuned = phyip.adapt(model, [sentences(name, 0)], layer=layer, steps=3).backbone
    for other in (tuned, reinitialised(model), permuted(model)):
        assert other.lm_head.weight is other.get_input_embeddings().weight
        assert not torch.equal(other.lm_head.weight, model.lm_head.weight)
    old, new = (torch.nn.utils.parameters_to_vector(each.parameters()).detach() for each in (model, tuned))
    assert weight_change(model, tuned) == pytest.approx(float((new - old).norm() / old.norm()), rel=1e-4)


@pytest.mark.parametrize("name", OF_TEXT)
def test_adapt_and_compare_leave_padding_out(name):
    model, (inputs, target), blocks = build(name), sentences(name, 0), MODELS[name][1]
    tuned = phyip.adapt(model, [(inputs, target.nanmean(1))], layer=blocks.replace("*", "1"), steps=10)
    short, _ = unpadded(inputs, target)[0]
    rows = (inputs["attention_mask"].sum(1) == 4).numpy()
    np.testing.assert_allclose(tuned.predict(inputs)[rows], tuned.predict(short), atol=1e-4)
    np.testing.assert_allclose(tuned(**inputs).detach(), tuned.predict(inputs), atol=1e-6)
    loss = None if name == "t5" else lambda output, target: (output[0][..., 0] - target) ** 2
    padded, plain = (
        phyip.compare(model, tuned.backbone, data, blocks, loss=loss)
        for data in ([(inputs, target)], unpadded(inputs, target))
    )
    assert (padded.layers["cka"] < 0.999).all()
    np.testing.assert_allclose(padded.layers["cka"], plain.layers["cka"], atol=1e-4)
    assert not loss or padded.loss["change"].value == pytest.approx(plain.loss["change"].value, abs=1e-4)


def test_a_model_in_half_precision_is_tuned_in_single():
    model, data = build("llama").bfloat16(), [sentences("llama", 0)]
    tuned = phyip.adapt(model, data, layer="model.norm", steps=3, learning_rate=1e-5).backbone
    assert (tuned.model.norm.weight != 1).all()  # bfloat16 has no number within 1e-3 of 1
    assert phyip.compare(model, tuned, data, "model.layers.*").layers["cka"].min() > 0.99
    assert phyip.audit(model, data, [sentences("llama", 1)], "model.layers.*").estimate().value > 0.9


def test_the_erasure_score_follows_gpt2s_neurons():
    before, (inputs, _), layer = build("gpt2"), sentences("gpt2", 0), "transformer.h.0.attn.c_proj"
    after = copy.deepcopy(before)
    after.get_submodule(layer).weight.data[:, 13:] *= -1
    neuron = phyip.capture(before, inputs, layer)[layer][..., 15]
    drift = phyip.compare(before, after, [(inputs, {"its own value": neuron})], layer, neurons=layer)
    assert drift.erasure["before"][0] == pytest.approx(1)


def test_a_pipelines_model_is_audited_by_patch():
    pipeline = ChronosBoltPipeline(build("chronos"))
    with seeded(0):
        x = torch.randn(2, 60, 22)
    x[:, ::2, :7] = torch.nan
    standard = (x - x.nanmean(2, keepdim=True)) / (x - x.nanmean(2, keepdim=True)).square().nanmean(2, True).sqrt()
    train, test = ([pair] for pair in zip(x, standard, strict=True))
    with pytest.raises(phyip.InputError, match=r"ChronosBoltPipeline. Pass its `.model`"):
        phyip.audit(pipeline, train, test)
    layers = ["input_patch_embedding", "encoder.block.*[:, :-1]"]
    report = phyip.audit(pipeline.model, train, test, layers, patch=4, intervene=True)
    assert report.estimate().value > 0.9
    assert np.isnan(report.predictions["test"][:2]).sum(1).tolist() == [10, 2]
    tuned = phyip.adapt(pipeline.model, train, layer="encoder[:, :-1]", patch=4, steps=5)
    drift = phyip.compare(pipeline.model, tuned.backbone, test, [layers[1], "decoder.block.*"], patch=4)
    assert (drift.layers["weight_change"] > 0).tolist() == [True, True, False, False]
    assert ChronosBoltPipeline(tuned.backbone).predict(x[1], 4).isfinite().all()


def test_a_vision_transformers_class_token_is_probed():
    with seeded(0):
        model, x = hf.ViTModel(hf.ViTConfig(image_size=8, patch_size=4, **SIZES)), torch.randn(2, 80, 3, 8, 8)
    [last] = [name for name, module in model.named_modules() if name.endswith(".1")]
    layer = f"{last}[:, 0]"
    splits = [[({"pixel_values": part}, phyip.capture(model, part, layer)[layer][:, 3])] for part in x]
    assert phyip.audit(model, *splits, layer, controls=()).estimate().value > 0.999
