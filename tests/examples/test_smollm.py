"""The SmolLM2 example, on a tiny random Llama that is written here in Hugging Face's layout."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import tokenizers

import gradsmith as gs

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "smollm"
sys.path.insert(0, str(EXAMPLE))

import chat  # noqa: E402
import published  # noqa: E402

WIDTH, INNER, HEADS, KEY_HEADS, DEPTH, LAYERS, VOCABULARY = 24, 40, 6, 2, 8, 2, 128
CONFIG = {
    "model_type": "llama",
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KEY_HEADS,
    "head_dim": DEPTH,
    "num_hidden_layers": LAYERS,
    "vocab_size": VOCABULARY,
    "max_position_embeddings": 200,
    "rms_norm_eps": 0.01,
    "rope_theta": 50,
    "rope_scaling": None,
    "tie_word_embeddings": True,
}
TEMPLATE = """\
{% for message in messages %}
{{ message.role[0] }}:{{ message.content }}{{ eos_token }}{% endfor %}
{% if add_generation_prompt %}a:{% endif %}"""
END = "\x03"
IDS = np.random.default_rng(1).integers(0, VOCABULARY, (2, 13))


def random_weights():
    random = np.random.default_rng(0)
    block = {
        "input_layernorm": (WIDTH,),
        "self_attn.q_proj": (HEADS * DEPTH, WIDTH),
        "self_attn.k_proj": (KEY_HEADS * DEPTH, WIDTH),
        "self_attn.v_proj": (KEY_HEADS * DEPTH, WIDTH),
        "self_attn.o_proj": (WIDTH, HEADS * DEPTH),
        "post_attention_layernorm": (WIDTH,),
        "mlp.gate_proj": (INNER, WIDTH),
        "mlp.up_proj": (INNER, WIDTH),
        "mlp.down_proj": (WIDTH, INNER),
    }
    shapes = {f"layers.{index}.{name}": block[name] for index in range(LAYERS) for name in block}
    shapes |= {"embed_tokens": (VOCABULARY, WIDTH), "norm": (WIDTH,)}
    return {
        f"model.{name}.weight": random.normal("layernorm" in name, 0.25, shape).astype(
            ml_dtypes.bfloat16
        )
        for name, shape in shapes.items()
    }


WEIGHTS = random_weights()


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def numpy_logits(ids, head=WEIGHTS["model.embed_tokens.weight"]):
    def weight(name):
        return WEIGHTS[f"model.{name}.weight"].astype(np.float64)

    def norm(x, name):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 0.01) * weight(name)

    def rotate(x):
        """Channels i and i + DEPTH / 2 are one complex number."""
        angles = np.arange(length)[:, None] / 50 ** (np.arange(DEPTH // 2) / (DEPTH // 2))
        turned = (x[..., : DEPTH // 2] + 1j * x[..., DEPTH // 2 :]) * np.exp(1j * angles)
        return np.concatenate([turned.real, turned.imag], -1)

    x, length = weight("embed_tokens")[ids], np.shape(ids)[-1]
    for layer in (f"layers.{index}" for index in range(LAYERS)):
        y = norm(x, f"{layer}.input_layernorm")
        queries, keys, values = (
            np.split(y @ weight(f"{layer}.self_attn.{name}_proj").T, count, -1)
            for name, count in (("q", HEADS), ("k", KEY_HEADS), ("v", KEY_HEADS))
        )
        heads = []
        for index, query in enumerate(queries):
            group = index * KEY_HEADS // HEADS
            scores = rotate(query) @ rotate(keys[group]).mT / np.sqrt(DEPTH)
            heads.append(softmax(np.where(np.tri(length), scores, -np.inf)) @ values[group])
        x = x + np.concatenate(heads, -1) @ weight(f"{layer}.self_attn.o_proj").T
        y = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = (y @ weight(f"{layer}.mlp.{name}_proj").T for name in ("gate", "up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ weight(f"{layer}.mlp.down_proj").T
    return norm(x, "norm") @ head.astype(np.float64).T


def numpy_greedy(prompt, count):
    ids = list(prompt)
    for _ in range(count):
        ids.append(int(numpy_logits(ids)[-1].argmax()))
    return ids[len(prompt) :]


def numpy_answer(text, count):
    return bytes(numpy_greedy(text.encode(), count)).decode().partition(END)[0]


def write_model(folder, weights=WEIGHTS, template=TEMPLATE, **settings):
    """Each ASCII character is a token, whose id is its code."""
    vocabulary = {chr(code): code for code in range(VOCABULARY)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    tokenizer.decoder = tokenizers.decoders.Fuse()
    tokenizer.save(str(folder / "tokenizer.json"))
    tokenizer_config = {"chat_template": template, "eos_token": {"content": END}}
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer_config))
    (folder / "config.json").write_text(json.dumps(CONFIG | settings))
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    return folder


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path)


@pytest.fixture
def model(folder):
    return published.load_model(folder, "float32")


def conversation_of(model, folder, capacity=100, system=None):
    return chat.Conversation(chat.Decoder(model, capacity), published.ChatTokenizer(folder), system)


def answer(conversation, text, limit):
    return "".join(conversation.reply(text, limit, chat.GREEDY))


def run(script, *arguments, typed=""):
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1", "PYTHONUTF8": "1"}
    command = [sys.executable, EXAMPLE / script, *map(str, arguments)]
    result = subprocess.run(
        command, env=environment, input=typed.encode(), capture_output=True, timeout=120
    )
    return result.returncode, result.stdout.decode(), result.stderr.decode()


def test_the_logits_are_those_of_numpy(model):
    np.testing.assert_allclose(model(gs.to_tensor(IDS)).numpy(), numpy_logits(IDS), atol=1e-4)


def test_the_default_is_bfloat16_and_close_to_numpy(folder):
    logits, expected = published.load_model(folder)(gs.to_tensor(IDS)).numpy(), numpy_logits(IDS)
    assert logits.dtype == ml_dtypes.bfloat16
    assert np.linalg.norm(logits.astype(np.float64) - expected) < 0.04 * np.linalg.norm(expected)


def test_an_untied_head_and_the_newer_rope_settings_load(tmp_path):
    head = WEIGHTS["model.embed_tokens.weight"][::-1].astype(np.float32)
    rope = {"rope_theta": None, "rope_parameters": {"rope_type": "default", "rope_theta": 50}}
    write_model(tmp_path, WEIGHTS | {"lm_head.weight": head}, tie_word_embeddings=False, **rope)
    logits = published.load_model(tmp_path, "float32")(gs.to_tensor(IDS))
    np.testing.assert_allclose(logits.numpy(), numpy_logits(IDS, head), atol=1e-4)


def test_a_cache_takes_tokens_in_pieces_of_any_size(model):
    cache = model.new_cache(2, 13)
    with gs.no_grad():
        pieces = [model(gs.to_tensor(ids), cache) for ids in np.split(IDS, [5, 6, 10, 11], 1)]
        with pytest.raises(ValueError, match="room for 13 tokens, got 14"):
            model(gs.to_tensor(IDS[:, :1]), cache)
        with pytest.raises(ValueError, match="at most 200 tokens, got 201"):
            model(gs.zeros([1, 201], "int64"))
    np.testing.assert_allclose(gs.concat(pieces, 1).numpy(), numpy_logits(IDS), atol=1e-4)


def test_a_decoder_runs_only_what_its_cache_lacks(model):
    decoder, lengths = chat.Decoder(model, 40), []
    model.register_forward_pre_hook(lambda _, inputs: lengths.append(inputs[0].shape[1]))
    first = [5, 9, 100, 7]
    longer = [*first, *numpy_greedy(first, 10), 1, 2]
    assert len(set(longer)) > 8
    for prompt, new in ((first, 4), (longer, 3), (longer, 1), ([5, 9, 3, 7, 8], 3)):
        lengths.clear()
        assert list(decoder.continuation(prompt, 10, chat.GREEDY)) == numpy_greedy(prompt, 10)
        assert lengths == [new] + 9 * [1]
    assert len(list(decoder.continuation(first, 99, chat.GREEDY))) == 36


@pytest.mark.parametrize(("top_k", "top_p", "kept"), [(3, 1.0, [1, 3, 4]), (50, 0.5, [1, 3])])
def test_sampling_follows_the_likeliest_tokens_at_the_temperature(top_k, top_p, kept):
    gs.seed(0)
    logits, sampler = np.array([1.0, 4.0, 1.875, 3.0, 2.0]), chat.Sampler(2.0, top_k, top_p)
    tensor = gs.to_tensor(logits).astype("bfloat16")
    shares = np.bincount([sampler.choose(tensor) for _ in range(3000)]) / 3000
    assert np.flatnonzero(shares).tolist() == kept
    np.testing.assert_allclose(shares[kept], softmax(logits[kept] / 2), atol=0.03)


def test_a_conversation_follows_the_template(model, folder):
    conversation, text = conversation_of(model, folder, system="Hm"), f"s:Hm{END}"
    for question in ("Hello", "Why?"):
        text += f"u:{question}{END}a:"
        expected = numpy_answer(text, 12)
        assert answer(conversation, question, 12) == expected != ""
        text += expected + END


def test_an_answer_stops_at_an_end_token(model, tmp_path):
    expected = numpy_answer(f"u:Hello{END}a:", 12)
    end = list(dict.fromkeys(expected))[2]
    conversation = conversation_of(model, write_model(tmp_path, eos_token_id=[ord(end)]))
    assert answer(conversation, "Hello", 12) == expected.partition(end)[0]


def test_a_full_context_drops_the_oldest_exchange(model, folder):
    conversation = conversation_of(model, folder, capacity=40, system="Hm")
    _, second, third = (answer(conversation, question, 5) for question in ("one", "two", "three"))
    assert third == numpy_answer(f"s:Hm{END}u:two{END}a:{second}{END}u:three{END}a:", 5)
    with pytest.raises(ValueError, match="40 tokens leave no room in a context of 40"):
        answer(conversation, 30 * "x", 5)
    assert [each["content"] for each in conversation.turns] == ["two", second, "three", third]


def test_a_template_may_have_its_own_file_and_may_refuse(tmp_path):
    write_model(tmp_path, template=None)
    with pytest.raises(published.ModelError, match=r"chat template .* use an instruct model"):
        published.ChatTokenizer(tmp_path)
    source = "{{ messages[0].content if messages else raise_exception('say something') }}!"
    (tmp_path / "chat_template.jinja").write_text(source)
    tokenizer = published.ChatTokenizer(tmp_path)
    assert tokenizer.encode([{"role": "user", "content": "Hi"}]) == list(b"Hi!")
    with pytest.raises(published.ModelError, match="say something"):
        tokenizer.encode([])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model_type": "gpt2"}, "config.json: model_type must be 'llama', got 'gpt2'"),
        ({"attention_bias": True}, "attention_bias must be False"),
        ({"rope_scaling": {"type": "linear"}}, "rope_type must be 'default'.* got 'linear'"),
        ({"rope_parameters": {"rope_type": "llama3"}}, "rope_type must be .* got 'llama3'"),
        ({"hidden_size": None}, "hidden_size must be a positive integer, got None"),
        ({"rope_theta": 0}, "rope_theta must be a positive number, got 0"),
        ({"num_key_value_heads": 4}, "must divide the 6 heads, got 4"),
        ({"head_dim": 7}, "head_dim must be even"),
        ({"num_hidden_layers": 3}, r"model.safetensors: model.layers.2.\S+ is missing"),
        ({"num_hidden_layers": 1}, "9 weights are unexpected, such as model.layers.1."),
        ({"tie_word_embeddings": False}, "lm_head.weight is missing"),
        ({"vocab_size": 99}, r"has shape \(128, 24\), but config.json implies \(99, 24\)"),
    ],
)
def test_another_network_is_refused(tmp_path, settings, cause):
    with pytest.raises(published.ModelError, match=cause):
        published.load_model(write_model(tmp_path, **settings))


def test_sharded_weights_are_refused(folder):
    (folder / "model.safetensors").rename(folder / "model.safetensors.index.json")
    with pytest.raises(published.ModelError, match="not in shards"):
        published.load_model(folder)


def test_the_comparison_fails_on_slightly_wrong_logits(folder, capsys):
    names = runpy.run_path(str(EXAMPLE / "compare.py"))
    models = {dtype: published.load_model(folder, dtype) for dtype in ("float32", "bfloat16")}
    tokenizer = published.ChatTokenizer(folder)
    ids = [tokenizer.encode(messages) for messages in names["CONVERSATIONS"]]
    logits, greedy = numpy_logits(ids[1]), numpy_greedy(ids[0], 8)
    for factor, passes in ((1, True), (1.0003, False)):
        results = (dict.fromkeys(models, each) for each in (factor * logits, greedy))
        assert names["compare"](models, tokenizer, names["Expected"](ids, *results)) == passes
    assert "FAILED float32 logits: 3.0e-04" in capsys.readouterr().out


def test_the_speed_is_compared_with_the_fastest_peer(capsys):
    names = runpy.run_path(str(EXAMPLE / "compare.py"))
    times = {
        ("bfloat16", "gradsmith"): [1, 1.5, 2],
        ("bfloat16", "slow"): [1, 5, 9],
        ("bfloat16", "fast"): [4, 5, 6],
        ("float32", "fast"): [1, 3, 5],
    }
    contestants = {name: lambda _, name=name: {"times": times[name]} for name in times}
    names["print_speeds"](names["race"](contestants, 3, 1))
    assert re.search(r"bfloat16 +2.00x +3.00x\n.*float32 +4.00x +2.50x", capsys.readouterr().out)


def test_the_script_answers_a_prompt_or_each_typed_line(folder):
    options = "--model", folder, "--dtype", "float32", "--temperature", 0, "--tokens", 9
    first = numpy_answer(f"u:Hello{END}a:", 9)
    second = numpy_answer(f"u:Hello{END}a:{first}{END}u:Why?{END}a:", 9)
    _, output, errors = run("chat.py", "Hello", *options)
    assert output == f"{first}\n", errors
    assert re.fullmatch(r"9 tokens: .* tokens/s\n", errors)
    status, output, errors = run("chat.py", *options, typed=f"Hello\n\n{200 * 'x'}\nWhy?\n")
    assert (status, output) == (0, f"{first}\n{second}\n"), errors
    assert "205 tokens leave no room" in errors


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["chat.py", "Hello", "--context", 10], "10 tokens leave no room in a context of 10"),
        (["chat.py", "--context", 201], "--context must be at most the model's 200"),
        (["chat.py", "--top-p", 0], "--top-p must be above 0"),
        (["chat.py", "--model", "absent/model"], "absent/model is no folder, and cannot be"),
        (["compare.py", "--torch-python", "absent"], "there is no absent"),
    ],
)
def test_a_script_reports_bad_input(folder, arguments, cause):
    status, _, errors = run(arguments[0], "--model", folder, *arguments[1:])
    assert status != 0
    assert cause in errors and "Traceback" not in errors
