"""A stored pickle names each class by its module, so these private names cannot move."""

import importlib

import pytest

# What pickles of typical layers, optimizers, loaders, programs and users' ops name.
NAMES = {
    "_C": ["relu"],
    "_dtype": ["dtype"],
    "_extension.cache": ["restore"],
    "_extension.module": ["Origin"],
    "_extension.project": ["Project"],
    "_pickling": ["_rebuild_tensor_v1"],
    "_place": ["CPUPlace"],
    "_queries": ["iinfo"],
    "amp._scaler": ["GradScaler"],
    "amp._schedule": ["Schedule"],
    "distributed._data_parallel": ["DataParallel"],
    "distributed._mesh": ["ProcessMesh"],
    "io._datasets": ["TensorDataset"],
    "io._distributed_sampler": ["DistributedBatchSampler"],
    "io._loader": ["DataLoader"],
    "io._samplers": ["BatchSampler", "RandomSampler", "SequenceSampler"],
    "jit._loaded": ["TranslatedLayer", "_Part"],
    "metric": ["Accuracy"],
    "nn._activations": ["ReLU"],
    "nn._attention": ["MultiHeadAttention"],
    "nn._clip": ["ClipGradByNorm"],
    "nn._containers": ["LayerList", "Sequential"],
    "nn._conv": ["Conv2D"],
    "nn._dropout": ["Dropout"],
    "nn._hooks": ["ForwardHook"],
    "nn._linear": ["Linear"],
    "nn._norm": ["BatchNorm1D", "LayerNorm"],
    "nn._param_attr": ["ParamAttr"],
    "nn._parameter": ["Parameter"],
    "nn._rnn": ["LSTM"],
    "nn._rnn_cells": ["LSTMCell"],
    "nn._rnn_loops": ["RNN"],
    "nn._transformer": ["Transformer", "TransformerDecoder", "TransformerEncoder"],
    "nn._transformer_layers": ["TransformerDecoderLayer", "TransformerEncoderLayer"],
    "nn.initializer": ["Normal"],
    "nn.utils._weight_norm": ["_Recomputation"],
    "optimizer._adam": ["AdamW"],
    "optimizer._lbfgs": ["LBFGS"],
    "optimizer._slot": ["Slot"],
    "optimizer.lr._decays": ["StepDecay"],
    "static._program": ["from_json"],
    "static._spec": ["InputSpec"],
}


@pytest.mark.parametrize("module", NAMES)
def test_the_names_in_stored_pickles_still_resolve(module):
    found = vars(importlib.import_module(f"gradsmith.{module}"))
    assert [name for name in NAMES[module] if name not in found] == []
