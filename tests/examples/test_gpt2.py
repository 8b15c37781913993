"""The GPT-2 example, on a tiny random model that is written here in Hugging Face's layout."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import tokenizers

import gradsmith as gs

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "gpt2"
sys.path.insert(0, str(EXAMPLE))

import generate  # noqa: E402
import gpt2  # noqa: E402
import pretrained  # noqa: E402

WIDTH, HEADS, LAYERS, POSITIONS, VOCABULARY = 24, 3, 2, 40, 256
CONFIG = {
    "n_embd": WIDTH,
    "n_head": HEADS,
    "n_layer": LAYERS,
    "n_positions": POSITIONS,
    "vocab_size": VOCABULARY,
    "layer_norm_epsilon": 0.01,
}
IDS = np.random.default_rng(1).integers(0, VOCABULARY, (2, 13))


def random_weights():
    random = np.random.default_rng(0)
    shapes = {"wte.weight": (VOCABULARY, WIDTH), "wpe.weight": (POSITIONS, WIDTH)}
    block = {
        "ln_1": (WIDTH,),
        "attn.c_attn": (WIDTH, 3 * WIDTH),
        "attn.c_proj": (WIDTH, WIDTH),
        "ln_2": (WIDTH,),
        "mlp.c_fc": (WIDTH, 4 * WIDTH),
        "mlp.c_proj": (4 * WIDTH, WIDTH),
    }
    layers = {f"h.{index}.{name}": block[name] for index in range(LAYERS) for name in block}
    for name, shape in (layers | {"ln_f": (WIDTH,)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    is_gain = re.compile(r"ln_.\.weight").search
    return {
        name: random.normal(bool(is_gain(name)), 0.3, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


WEIGHTS = random_weights()


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def numpy_logits(ids, weights=WEIGHTS):
    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 0.01)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def linear(x, name):
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    length = ids.shape[1]
    x = weights["wte.weight"][ids].astype(np.float64) + weights["wpe.weight"][:length]
    for h in (f"h.{index}" for index in range(LAYERS)):
        parts = np.split(linear(norm(x, f"{h}.ln_1"), f"{h}.attn.c_attn"), 3 * HEADS, -1)
        heads = []
        for query, key, value in (parts[head::HEADS] for head in range(HEADS)):
            scores = query @ key.mT / np.sqrt(WIDTH / HEADS)
            heads.append(softmax(np.where(np.tri(length), scores, -np.inf)) @ value)
        x = x + linear(np.concatenate(heads, -1), f"{h}.attn.c_proj")
        y = linear(norm(x, f"{h}.ln_2"), f"{h}.mlp.c_fc")
        y = y * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3))) / 2
        x = x + linear(y, f"{h}.mlp.c_proj")
    return norm(x, "ln_f") @ weights["wte.weight"].T


def numpy_loss(windows, weights=WEIGHTS):
    probabilities = softmax(numpy_logits(windows[:, :-1], weights))
    return -np.log(np.take_along_axis(probabilities, windows[:, 1:, None], -1)).mean()


def numpy_greedy(prompt, count):
    ids = list(prompt)
    for _ in range(count):
        ids.append(int(numpy_logits(np.array([ids]))[0, -1].argmax()))
    return ids[len(prompt) :]


def byte_tokenizer():
    vocabulary = {f"<0x{byte:02X}>": byte for byte in range(VOCABULARY)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], byte_fallback=True))
    tokenizer.decoder = tokenizers.decoders.ByteFallback()
    return tokenizer


def write_model(folder, weights=WEIGHTS, **settings):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(CONFIG | settings))
    byte_tokenizer().save(str(folder / "tokenizer.json"))
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    return folder


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path / "model")


@pytest.fixture
def model(folder):
    return pretrained.load_model(folder)


def run(script, *arguments):
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1", "PYTHONUTF8": "1"}
    command = [sys.executable, EXAMPLE / script, *map(str, arguments)]
    return subprocess.run(
        command, env=environment, capture_output=True, encoding="utf-8", timeout=120
    )


def test_the_logits_are_those_of_numpy(model):
    np.testing.assert_allclose(model(gs.to_tensor(IDS)).numpy(), numpy_logits(IDS), atol=1e-4)


def test_every_gradient_is_that_of_finite_differences(model):
    gpt2.next_token_loss(model(gs.to_tensor(IDS[:, :-1])), gs.to_tensor(IDS[:, 1:])).backward()
    random = np.random.default_rng(2)
    parameters = dict(model.named_parameters())
    assert parameters.keys() == WEIGHTS.keys()
    for name, weight in WEIGHTS.items():
        step = 1e-6 * random.normal(size=weight.shape)
        above, below = (numpy_loss(IDS, WEIGHTS | {name: weight + each}) for each in (step, -step))
        slope = np.vdot(parameters[name].grad.numpy(), step)
        assert slope == pytest.approx((above - below) / 2, rel=1e-3, abs=1e-11), name


def test_a_cache_takes_tokens_in_pieces_of_any_size(model):
    caches = model.new_caches(2, 13)
    with gs.no_grad():
        pieces = [model(gs.to_tensor(ids), caches) for ids in np.split(IDS, [5, 6, 10, 11], 1)]
        with pytest.raises(ValueError, match="room for 13 tokens, got 14"):
            model(gs.to_tensor(IDS[:, :1]), caches)
    np.testing.assert_allclose(gs.concat(pieces, 1).numpy(), numpy_logits(IDS), atol=1e-4)


@pytest.mark.parametrize("use_cache", [True, False])
def test_greedy_generation_is_that_of_numpy(model, use_cache):
    expected = numpy_greedy([5, 9, 200], 30)
    assert len(set(expected)) > 3
    assert list(generate.continuation(model, [5, 9, 200], 30, use_cache=use_cache)) == expected


def test_generation_stops_at_the_end_of_the_text(tmp_path):
    expected = numpy_greedy([5, 9, 200], 30)
    end = list(dict.fromkeys(expected))[2]
    model = pretrained.load_model(write_model(tmp_path, eos_token_id=end))
    assert list(generate.continuation(model, [5, 9, 200], 30)) == expected[: expected.index(end)]


def test_sampling_follows_the_top_k_at_the_temperature():
    gs.seed(0)
    logits = gs.to_tensor([1.0, 4.0, 1.9, 3.0, 2.0])
    shares = np.bincount([generate.choose(logits, 3, 2.0) for _ in range(3000)]) / 3000
    assert shares[0] == shares[2] == 0
    np.testing.assert_allclose(shares[[1, 3, 4]], softmax(np.array([4, 3, 2]) / 2), atol=0.03)


def test_an_older_checkpoint_loads(tmp_path):
    weights = {f"transformer.{name}": each for name, each in WEIGHTS.items()}
    weights["transformer.h.0.attn.bias"] = np.tri(POSITIONS, dtype=np.float32)
    weights["lm_head.weight"] = WEIGHTS["wte.weight"].copy()
    model = pretrained.load_model(write_model(tmp_path, weights))
    np.testing.assert_allclose(model(gs.to_tensor(IDS)).numpy(), numpy_logits(IDS), atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"activation_function": "relu"}, "config.json: activation_function must be 'gelu_new'"),
        ({"n_layer": 3}, "model.safetensors: 12 weights are missing or unexpected, such as h.2."),
        ({"vocab_size": 99}, "model.safetensors: .*wte.weight"),
    ],
)
def test_another_network_is_refused(tmp_path, settings, cause):
    with pytest.raises(pretrained.ModelError, match=cause):
        pretrained.load_model(write_model(tmp_path, **settings))


def test_the_comparison_fails_on_one_wrong_gradient(folder, model, capsys):
    compare = runpy.run_path(str(EXAMPLE / "compare.py"))["compare"]
    gpt2.next_token_loss(model(gs.to_tensor(IDS[:, :-1])), gs.to_tensor(IDS[:, 1:])).backward()
    reference = {"logits": numpy_logits(IDS[:, :-1])}
    reference["greedy"] = np.array(numpy_greedy(IDS[0, :8], 24))
    for name, each in model.named_parameters():
        reference |= {f"{dtype}.{name}": each.grad.numpy() for dtype in ("float32", "float64")}
    assert compare(pretrained.load_model(folder), IDS, reference)
    reference["float64.h.1.ln_2.bias"] *= 1.0003
    assert not compare(pretrained.load_model(folder), IDS, reference)
    assert re.search(r"FAILED .* 3.0e-04 at worst \(h.1.ln_2.bias\)", capsys.readouterr().out)


def test_fine_tuning_learns_a_text_that_generation_then_recites(folder, tmp_path):
    text, tuned = tmp_path / "text.txt", tmp_path / "tuned"
    text.write_text("déjà vu, " * 40, encoding="utf-8")
    settings = ["--steps", 150, "--length", 32, "--batch-size", 4, "--learning-rate", 0.02]
    tuning = run("finetune.py", text, "--model", folder, "--output", tuned, *settings)
    assert tuning.returncode == 0, tuning.stderr
    before, after = map(float, re.findall(r"held-out loss \w+: ([\d.]+)", tuning.stdout))
    assert before > 5 and after < 0.3
    assert "150/150" in tuning.stderr

    # Each byte is a token, so some characters arrive in two parts.
    recital = run("generate.py", "dé", "--model", tuned, "--top-k", 1, "--tokens", 19)
    assert recital.stdout == "déjà vu, déjà vu, \n", recital.stderr
    assert re.fullmatch(r"19 tokens in .* tokens/s\n", recital.stderr)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["generate.py", "abc", "--tokens", 38], "3 tokens and 38 more exceed the model's 40"),
        (["generate.py", "--temperature", 0], "--temperature must be positive"),
        (["generate.py", "--model", "absent/model"], "absent/model is no folder, and cannot be"),
        (["finetune.py", os.devnull, "--length", 8], "0 tokens are too few for windows of 8"),
        (["compare.py", "--torch-python", "absent"], "there is no absent"),
    ],
)
def test_a_script_reports_bad_input(folder, arguments, cause):
    result = run(arguments[0], "--model", folder, *arguments[1:])
    assert result.returncode != 0
    assert cause in result.stderr and "Traceback" not in result.stderr
