"""The large models are the architectures that their titles name. Most run at tiny sizes here."""

import dataclasses
import math
from functools import partial

import numpy as np
import pytest

import gradsmith as gs
from tools.bench import selection
from tools.bench.definition import Growth, Peers, Random, Target
from tools.bench.libraries import Column, Library
from tools.bench.models import large_tasks, tasks
from tools.bench.models.bert import bert
from tools.bench.models.graph import graph_network
from tools.bench.models.llama import SMOLLM2, LlamaSizes, llama
from tools.bench.models.mobilenet import mobilenet_v2
from tools.bench.models.recommender import recommender
from tools.bench.models.recurrent import tagger
from tools.bench.models.steps import Training
from tools.bench.models.transformer import Cache, Sizes
from tools.bench.models.unet import unet
from tools.bench.models.weights import seeded
from tools.bench.workloads import FAMILIES, large_models

OURS = Library(Column.GRADSMITH, gs, gs.__version__)


def count(model):
    return sum(math.prod(each.shape) for each in model.parameters() if not each.stop_gradient)


def test_the_rows_and_their_targets():
    ratios = {
        **dict.fromkeys(("llama", "bert", "resnet-step", "mobilenet-step", "unet"), 1.15),
        **{
            "lstm": 1.5,
            "gru": 1.5,
            "graph": 2,
            "graph-fused": 2,
            "recommender": 1,
            "mobilenet": 1.8,
            "mobilenet-loaded": 1.8,
        },
    }
    found = {each.name: each.target for each in FAMILIES["models"] if each.name != "llama-autocast"}
    assert found == {
        **{name: Target(Peers.TORCH, ratio) for name, ratio in ratios.items()},
        **{"decode": None, "decode-bfloat16": Growth("decode", 1 / 1.6)},
    }


def test_autocast_has_a_target_only_with_bfloat16_instructions():
    assert large_models.autocast_step(has_bfloat16=True).target == Growth("llama", 1 / 1.4)
    without = large_models.autocast_step(has_bfloat16=False)
    assert (without.target, without.columns) == (None, (Column.GRADSMITH,))
    assert Column.TORCH in without.left_out


def test_an_eager_run_keeps_only_the_compiled_columns_that_targets_need():
    rows = selection.without_compilers()
    assert rows["llama"].columns == (Column.GRADSMITH, Column.TORCH, Column.TORCH_OPENBLAS)
    assert Column.TORCH_COMPILE in rows["swiglu"].columns


def test_mobilenet_has_the_published_number_of_parameters():
    assert count(mobilenet_v2(OURS)) == 3_504_872


def test_smollm2_has_the_published_number_of_parameters():
    small = dataclasses.replace(SMOLLM2, vocabulary=1, layers=1)
    model = llama(OURS, small)
    rest = (SMOLLM2.vocabulary - 1) * SMOLLM2.width + (SMOLLM2.layers - 1) * count(model.layers)
    assert count(model) + rest == 134_515_008


def test_bert_base_has_the_published_number_of_parameters():
    model = bert(OURS, Sizes(vocabulary=1, positions=512, width=768, layers=1, heads=12), classes=2)
    rest = 30_521 * 768 + 11 * count(model.layers)
    assert count(model) - count(model.classifier) + rest == 109_482_240


def test_a_llama_decodes_with_its_cache_as_it_reads_the_whole_text():
    sizes = LlamaSizes(11, positions=8, width=16, layers=2, heads=4, key_heads=2, hidden=8)
    model = llama(OURS, sizes)
    seeded(OURS, model, Random(0))
    ids = gs.to_tensor([[3, 1, 4, 1, 5]])
    caches = [Cache(OURS, sizes, capacity=8) for _ in range(sizes.layers)]
    with gs.no_grad():
        steps = [model(ids[:, start:end], caches, start) for start, end in ((0, 3), (3, 4), (4, 5))]
        whole = model(ids)[:, 2:]
    np.testing.assert_allclose(gs.concat(steps, 1).numpy(), whole.numpy(), atol=1e-5)


def test_bert_drops_values_in_training_and_ignores_its_padding():
    model = bert(OURS, Sizes(vocabulary=9, positions=4, width=32, layers=1, heads=2), classes=2)
    seeded(OURS, model, Random(0))

    def logits(ids):
        ids = gs.to_tensor([ids])
        return model(ids, gs.zeros_like(ids), gs.to_tensor([[True, True, False]])).numpy()

    assert not np.array_equal(logits([1, 2, 3]), logits([1, 2, 3]))
    model.eval()
    np.testing.assert_allclose(logits([1, 2, 3]), logits([1, 2, 8]), atol=1e-6)


def test_a_graph_layer_multiplies_by_the_adjacency_matrix():
    random, model = Random(0), graph_network(OURS, width=4, layers=1, classes=2)
    seeded(OURS, model, random)
    x, weights = random.randn(5, 4).astype(np.float32), random.rand(12, 1).astype(np.float32)
    sources, destinations = random.randint(5, size=(2, 12))
    adjacency = np.zeros((5, 5))
    np.add.at(adjacency, (destinations, sources), weights[:, 0])
    layer = model.layers[0]
    own = x @ layer.own.weight.numpy() + layer.own.bias.numpy()
    expected = np.maximum(own + adjacency @ x @ layer.message.weight.numpy(), 0)
    found = layer(*map(OURS.tensor, (x, sources, destinations, weights)))
    np.testing.assert_allclose(found.numpy(), expected, atol=1e-5)


def test_a_unet_returns_images_of_the_shape_that_it_takes():
    assert list(unet(OURS, (8, 16, 32))(gs.ones([2, 3, 8, 12])).shape) == [2, 3, 8, 12]


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_a_tagger_labels_every_step(kind):
    assert list(tagger(OURS, kind, width=4, classes=3)(gs.ones([5, 2, 4])).shape) == [10, 3]


def test_the_check_sees_the_rows_of_a_large_table_that_a_step_changes():
    model = partial(recommender, tables=1, rows=100_000, width=2, hidden=(8,))
    batch = np.array([[7, 99_008]]), np.ones((2, 1), np.float32)
    task = dataclasses.replace(large_tasks.clicks(Random(0)), model=model, batches=[batch])
    training = Training(OURS, Random(0), task)
    change = training.results(training.step)["change in tables.0.weight"].values
    assert np.flatnonzero(change.any(1)).tolist() == [7, 8]


def test_under_autocast_the_loss_is_near_that_of_float32_but_not_the_same():
    task = tasks.mlp(Random(1), (16, 16, 3), batch_size=5)
    plain, mixed = (
        Training(OURS, Random(0), dataclasses.replace(task, autocast=casts)).first_loss()
        for casts in (False, True)
    )
    assert 0 < abs(mixed - plain) < 0.02
