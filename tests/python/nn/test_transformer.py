"""Multi-head attention and transformers, against NumPy."""

import copy
import pickle

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith.nn import MultiHeadAttention
from gradsmith.nn.initializer import Constant


@pytest.fixture(autouse=True)
def _in_float64(_fresh_settings):
    gs.set_default_dtype("float64")


def randomised(layer, rng):
    """New biases are zeros and new norms ones, which would hide a mix-up."""
    weights = {key: rng.normal(0, 0.5, value.shape) for key, value in layer.state_dict().items()}
    layer.set_state_dict(weights)
    return weights


def linear(weights, name, x):
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def attention(weights, prefix, query, key, value, mask=0):
    """Two heads, which are the halves of each projection."""
    q, k, v = (
        np.split(linear(weights, f"{prefix}{name}_proj", x), 2, -1)
        for name, x in zip("qkv", (query, key, value), strict=True)
    )
    scores = np.einsum("hbqd,hbkd->bhqk", q, k) / np.sqrt(q[0].shape[-1]) + mask
    shares = np.exp(scores) / np.exp(scores).sum(-1, keepdims=True)
    mixed = np.concatenate([shares[:, head] @ v[head] for head in (0, 1)], -1)
    return linear(weights, f"{prefix}out_proj", mixed), shares


def norm(weights, name, x, epsilon=1e-5):
    x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + epsilon)
    return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def block(weights, prefix, x, sources, before, activation=np.tanh, epsilon=1e-5):
    """`sources` has the name, the memory and the mask of each attention."""
    for number, source in enumerate([*sources, None], 1):
        h = norm(weights, f"{prefix}norm{number}", x, epsilon) if before else x
        if source:
            name, memory, mask = source
            memory = h if memory is None else memory
            h = attention(weights, f"{prefix}{name}.", h, memory, memory, mask)[0]
        else:
            h = activation(linear(weights, f"{prefix}linear1", h))
            h = linear(weights, f"{prefix}linear2", h)
        x = x + h if before else norm(weights, f"{prefix}norm{number}", x + h, epsilon)
    return x


def transformer(values, before):
    memory, x = values["src"], values["tgt"]
    for n in range(2):
        sources = [("self_attn", None, values["src_mask"])]
        memory = block(values, f"encoder.layers.{n}.", memory, sources, before)
    memory = norm(values, "encoder.norm", memory)
    sources = [("self_attn", None, values["tgt_mask"])]
    sources += [("cross_attn", memory, values["memory_mask"])]
    for n in range(2):
        x = block(values, f"decoder.layers.{n}.", x, sources, before)
    return norm(values, "decoder.norm", x)


def assert_close(tensor, expected):
    np.testing.assert_allclose(tensor.numpy(), np.asarray(expected), atol=1e-11, strict=True)


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        (None, ()),
        ("bool", (3, 1, 1, 5)),
        ("int32", (4, 5)),
        ("float32", (2, 4, 5)),
        ("float64", (5,)),
    ],
)
def test_attention_follows_its_formula_with_any_mask(rng, dtype, shape, need_weights):
    layer = MultiHeadAttention(6, 2, kdim=3, vdim=7, need_weights=need_weights)
    weights = randomised(layer, rng)
    inputs = [rng.normal(size=size) for size in [(3, 4, 6), (3, 5, 3), (3, 5, 7)]]
    mask, added = None, 0
    if dtype:
        values = rng.integers(0, 2, shape)
        values[..., 2] = 1
        mask = gs.to_tensor(values.astype(dtype))
        added = values if "float" in dtype else np.where(values, 0, -np.inf)
    expected, shares = attention(weights, "", *inputs, added)
    result = layer(*map(gs.to_tensor, inputs), mask)
    assert_close(result[0] if need_weights else result, expected)
    if need_weights:
        assert_close(result[1], shares)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_query_that_may_see_no_key_leaves_the_gradient_finite(dtype):
    layer, x = MultiHeadAttention(4, 2).astype(dtype), gs.randn([1, 3, 4], dtype)
    x.stop_gradient = False
    mask = gs.to_tensor([[True, True, False], [False] * 3, [True] * 3])
    (fused,) = gs.grad(layer(x, attn_mask=mask), x)
    layer.need_weights = True
    (plain,) = gs.grad(layer(x, attn_mask=mask)[0], x)
    assert fused.isfinite().all() and plain.isfinite().all()
    if dtype == "float32":
        np.testing.assert_allclose(fused.numpy(), plain.numpy(), atol=1e-5)


def test_attention_weights_are_dropped_only_in_training():
    layer, x = MultiHeadAttention(4, 2, 0.5, need_weights=True), gs.randn([2, 6, 4])
    dropped = layer(x)[1].numpy()
    output, whole = layer.eval()(x)
    assert 0.3 < (dropped == 0).mean() < 0.7
    np.testing.assert_allclose(dropped, np.where(dropped == 0, 0, 2 * whole.numpy()))
    layer.need_weights = False
    assert_close(layer(x), output)
    assert not np.allclose(layer.train()(x).numpy(), output.numpy())


def test_a_cache_grows_by_the_projected_keys_and_a_static_one_replaces_them(rng):
    layer, x = MultiHeadAttention(6, 2, need_weights=True), rng.normal(size=(1, 4, 6))
    weights, tensor = randomised(layer, rng), gs.to_tensor(x)
    expected = attention(weights, "", x[:, 3:], x, x)[0]
    cache = layer.gen_cache(*layer.compute_kv(tensor[:, :3], tensor[:, :3]))
    output, _, grown = layer(tensor[:, 3:], cache=cache)
    assert_close(output, expected)
    assert_close(grown.k, linear(weights, "k_proj", x).reshape(1, 4, 2, 3).swapaxes(1, 2))
    assert isinstance(grown, layer.Cache) and cache.k.shape == [1, 2, 3, 3]
    static = layer.gen_cache(tensor, tensor, type=layer.StaticCache)
    output, _, same = layer(tensor[:, 3:], cache=static)
    assert_close(output, expected)
    assert same is static


@pytest.mark.parametrize("before", [False, True])
def test_a_transformer_and_its_gradients_follow_the_formulas(rng, leaf, before):
    model = nn.Transformer(4, 2, 2, 2, 6, 0.0, "tanh", normalize_before=before)
    shapes = {"src": (2, 5, 4), "tgt": (2, 3, 4)}
    shapes |= {"src_mask": (5, 5), "tgt_mask": (3, 3), "memory_mask": (2, 1, 3, 5)}
    inputs = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    tensors = {name: leaf(each) for name, each in inputs.items()}
    values = inputs | randomised(model, rng)
    output = model(**tensors)
    assert_close(output, transformer(values, before))
    output.sin().sum().backward()
    for key, tensor in (tensors | model.state_dict()).items():
        if "layers.1" not in key:
            nudge = 1e-6 * rng.normal(size=tensor.shape)
            up, down = (values | {key: values[key] + sign * nudge} for sign in (1, -1))
            change = np.sum(np.sin(transformer(up, before)) - np.sin(transformer(down, before))) / 2
            assert np.sum(tensor.grad.numpy() * nudge) == pytest.approx(change, abs=1e-12), key


def test_an_encoder_repeats_the_settings_of_its_layer_but_not_the_weights(rng):
    first = nn.TransformerEncoderLayer(4, 2, 6, layer_norm_eps=0.5)
    encoder, x = nn.TransformerEncoder(first, 2).eval(), rng.normal(size=(2, 3, 4))
    assert encoder.layers[0] is first
    assert not np.allclose(*(layer.linear1.weight.numpy() for layer in encoder.layers))
    weights, expected = randomised(encoder, rng), x
    for prefix in ("layers.0.", "layers.1."):
        sources = [("self_attn", None, 0)]
        expected = block(weights, prefix, expected, sources, False, lambda h: h.clip(0), 0.5)
    assert_close(encoder(gs.to_tensor(x)), expected)


@pytest.mark.parametrize("part", ["encoder", "decoder"])
def test_one_position_at_a_time_with_a_cache_equals_a_causal_pass(part):
    model, x = nn.Transformer(4, 2, 2, 2, 6).eval(), gs.randn([2, 4, 4])
    stack, memory = getattr(model, part), [gs.randn([2, 3, 4])] * (part == "decoder")
    whole = stack(x, *memory, model.generate_square_subsequent_mask(4))
    cache = stack.gen_cache(*memory or [x])
    for time in range(4):
        output, cache = stack(x[:, time : time + 1], *memory, cache=cache)
        assert_close(output, whole[:, time : time + 1])


def test_a_decoder_can_group_its_caches_by_kind():
    decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 6), 3)
    growing, static = decoder.gen_cache(gs.randn([1, 5, 4]), do_zip=True)
    assert [each.k.shape for each in growing + static] == [[1, 2, 0, 2]] * 3 + [[1, 2, 5, 2]] * 3


def test_the_causal_mask_masks_out_later_positions():
    mask = nn.Transformer(2, 1, 1, 1, 2).generate_square_subsequent_mask(gs.to_tensor(2))
    assert mask.tolist() == [[0, -np.inf], [0, 0]]


def test_each_dropout_acts_in_its_own_place(rng):
    def changes(*rates):
        layer = nn.TransformerEncoderLayer(4, 2, 6, rates[0], "relu", *rates[1:], True)
        weights, x = randomised(layer, rng), gs.randn([1, 3, 4])
        return layer(x) - x, weights["self_attn.out_proj.bias"] + weights["linear2.bias"]

    assert not changes(1.0, 0.0, 0.0)[0].numpy().any()
    change, biases = changes(0.0, 1.0, 1.0)
    assert_close(change, np.broadcast_to(biases, (1, 3, 4)))


def test_the_keys_are_paddles():
    attentions = [f"{a}_attn.{b}_proj" for a in ("self", "cross") for b in ("q", "k", "v", "out")]
    members = [*attentions, "linear1", "linear2", "norm1", "norm2", "norm3"]
    keys = [f"{member}.{kind}" for member in members for kind in ("weight", "bias")]
    assert list(nn.TransformerDecoderLayer(4, 2, 6).state_dict()) == keys


@pytest.mark.parametrize(
    ("given", "expected"), [([1], [1, 1, 1]), ([1, 2], [1, 1, 2]), ([1, 2, 3], [1, 2, 3])]
)
def test_a_list_of_attrs_is_shared_out_among_the_branches(given, expected):
    attrs = [Constant(each) for each in given]
    model = nn.Transformer(2, 1, 2, 2, 2, weight_attr=attrs, bias_attr=[False, True])
    encoder, decoder = model.encoder.layers[1], model.decoder.layers[1]
    parts = [decoder.self_attn.q_proj, decoder.cross_attn.out_proj, decoder.linear2]
    parts += [encoder.self_attn.v_proj, encoder.linear1]
    assert [part.weight[0, 0].item() for part in parts] == expected + expected[::2]
    assert [part.bias is None for part in parts] == [True, True, False, True, False]


def test_custom_stacks_replace_the_usual_ones():
    class Doubling(nn.Layer):
        def forward(self, src, src_mask):
            return 2 * src

    class Adding(nn.Layer):
        def forward(self, tgt, memory, tgt_mask, memory_mask):
            return tgt + memory

    model = nn.Transformer(custom_encoder=Doubling(), custom_decoder=Adding())
    assert model(3, 1) == 7 and not model.parameters()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_computes_the_same(duplicate):
    model, x = nn.Transformer(4, 2, 1, 1, 6, activation="gelu").eval(), gs.randn([1, 2, 4])
    assert_close(duplicate(model)(x, x), model(x, x))


def test_cached_decoding_runs_under_auto_cast():
    layer = nn.TransformerDecoderLayer(4, 2, 6).astype("float32").eval()
    x, mask = gs.randn([1, 2, 4], "float32"), gs.to_tensor([True, False])
    with gs.amp.auto_cast(dtype="float16"):
        _, cache = layer(x[:, :1], x, None, mask, layer.gen_cache(x))
        output, _ = layer(x[:, 1:], x, None, mask, cache)
    expected = layer(x, x, None, mask)[:, 1:].numpy()
    np.testing.assert_allclose(output.astype("float32").numpy(), expected, atol=0.02)


def attend(query=(2, 3, 4), *shapes, **keywords):
    return MultiHeadAttention(4, 2)(*(gs.zeros(each) for each in (query, *shapes)), **keywords)


def encoder(num_layers=2, **settings):
    return nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 6, **settings), num_layers)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: MultiHeadAttention(6, 4), ValueError, "'num_heads' must divide 'embed_dim'"),
        (lambda: MultiHeadAttention(4, 2, 2), ValueError, "'dropout' must be from 0 to 1"),
        (lambda: attend((3, 4)), ValueError, r"'query' must be \[batch, length, 4\]"),
        (lambda: attend((2, 3, 4), (2, 5, 4)), ValueError, "keys and values must both be"),
        (lambda: attend((2, 3, 4), (1, 3, 4), (1, 3, 4)), ValueError, r"\[2, 2, length, 2\]"),
        (lambda: attend(attn_mask=gs.ones([2, 3])), ValueError, r"\[2, 2, 3, 3\], got \[2, 3\]"),
        (lambda: attend(attn_mask=[1]), TypeError, "'attn_mask' must be a tensor"),
        (lambda: attend(cache=()), TypeError, "'cache' must be a Cache or a StaticCache"),
        (lambda: MultiHeadAttention(4, 2).gen_cache(None, type=tuple), ValueError, "'type'"),
        (lambda: encoder(activation="rellu"), ValueError, "'activation' .* got 'rellu'"),
        (lambda: encoder(attn_dropout=-1), ValueError, "'attn_dropout'"),
        (lambda: encoder(bias_attr=[True]), ValueError, "'bias_attr' must have 2 items, got 1"),
        (lambda: encoder(0), ValueError, "'num_layers' must be positive"),
        (lambda: encoder()(gs.zeros([1, 1, 4]), cache=[]), ValueError, "each of the 2 layers"),
        (lambda: nn.TransformerDecoder(nn.ReLU(), 2), TypeError, "'decoder_layer' must be"),
        (
            lambda: nn.TransformerDecoderLayer(4, 2, 6)(gs.zeros([1, 1, 4]), None),
            TypeError,
            "memory",
        ),
        (lambda: nn.Transformer(weight_attr=[]), ValueError, "1, 2 or 3 items, got 0"),
    ],
)
def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def mask_of(kind, shown):
    return gs.to_tensor(np.where(shown, 0, -np.inf) if kind == "float" else shown.astype(kind))


@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("kind", ["bool", "int64", "float"])
@pytest.mark.parametrize(
    ("dtype", "queries"), [("float64", 3), ("float64", 300), ("float16", 3), ("bfloat16", 3)]
)
def test_a_query_whose_keys_are_all_hidden_attends_to_nothing(
    need_weights, kind, dtype, queries, leaf, rng
):
    layer = MultiHeadAttention(4, 2, need_weights=need_weights).astype(dtype)
    query, memory = (leaf(rng.normal(size=(1, length, 4)), dtype) for length in (queries, 2))
    shown = np.ones((queries, 2), bool)
    shown[-1] = False
    result = layer(query, memory, memory, mask_of(kind, shown))
    output, *weights = result if need_weights else [result]
    assert output[0, 0].any() and not output[0, -1].any()
    assert not any(each[:, :, -1].any() for each in weights)
    assert not gs.grad(output[0, -1], memory, retain_graph=True)[0].any()
    first = gs.grad(output.square(), [query, memory], create_graph=True)
    second = gs.grad(first[0].sum() + first[1].sum(), [query, memory])
    assert all(each.isfinite().all() for each in first + second)
    assert not first[0][0, -1].any()


@pytest.mark.parametrize("kind", ["bool", "int32", "float"])
def test_a_decoder_reads_nothing_of_a_memory_that_is_all_padding(kind, rng):
    layer = nn.TransformerDecoderLayer(4, 2, 8, dropout=0.0)
    target, *memories = map(gs.to_tensor, rng.normal(size=(3, 1, 3, 4)))
    mask = mask_of(kind, np.zeros((1, 3), bool))
    first, second = (layer(target, memory, memory_mask=mask) for memory in memories)
    assert first.tolist() == second.tolist()
