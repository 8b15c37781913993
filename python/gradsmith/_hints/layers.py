"""Hints for the names in `nn`, and for the arguments of layers and their methods."""

_MASKS = "True in a bool mask means that the query attends to the key, the opposite of PyTorch"
_INITIALIZER = (
    "make an initializer and call it on the parameter, as in "
    "nn.initializer.XavierUniform()(layer.weight) or nn.initializer.Constant(0)(layer.bias)"
)

_NAMES = {
    r"BatchNorm([123])d": r"write nn.BatchNorm\1D; its momentum is 1 minus PyTorch's, and comes "
    "before epsilon",
    r"InstanceNorm([123])d": r"write nn.InstanceNorm\1D; it learns a scale and a bias, unless you "
    "pass weight_attr=False and bias_attr=False",
    r"MaxPool([123])d": r"write nn.MaxPool\1D; it has no dilation",
    r"AvgPool([123])d": r"write nn.AvgPool\1D; pass exclusive=False to count the padding as "
    "PyTorch does, and pass ceil_mode by keyword",
    r"ConvTranspose([123])d": r"write nn.Conv\1DTranspose, and pass groups and dilation by "
    "keyword",
    r"Reflection(Pad[123])d": r"write nn.\1D(padding, mode='reflect')",
    r"Replication(Pad[123])d": r"write nn.\1D(padding, mode='replicate')",
    r"(?:Constant|Zero)(Pad[123])d": r"write nn.\1D(padding, value=...)",
    "MultiheadAttention": "write nn.MultiHeadAttention; it takes the batch axis first and returns "
    f"only the output, and {_MASKS}",
    "RNNCell": "write nn.SimpleRNNCell, which returns (output, state)",
    "HuberLoss": "write nn.SmoothL1Loss(delta=...)",
    "Lazy(.+)": r"there are no lazy layers, so give \1 the size of its input",
    "DataParallel|parallel": "write gs.DataParallel, which is like DistributedDataParallel",
    "Buffer": "write self.register_buffer(name, tensor)",
    "Dropout1d": "write nn.Dropout(p, axis=[0, 1])",
    "Threshold": "write nn.ThresholdedReLU",
    "init": _INITIALIZER,
}

_ARGUMENTS = {
    "dim": "write axis=",
    "(start|end)_dim": "write start_axis= and stop_axis=",
    "eps": "write epsilon=",
    "bias": "for bias=False, write bias_attr=False (in a recurrent layer, bias_ih_attr=False and "
    "bias_hh_attr=False)",
    "affine": "for affine=False, write weight_attr=False and bias_attr=False",
    "track_running_stats": "leave it out; a batch norm with use_global_stats=False always uses "
    "the batch's statistics, as an instance norm does",
    "device|dtype": "make the layer without it, and then call layer.to(device, dtype)",
    "inplace|enable_nested_tensor": "leave it out",
    "batch_first": "leave out batch_first=True, since the batch axis comes first by default; for "
    "batch_first=False, give a recurrent layer time_major=True, and transpose the inputs of others",
    "bidirectional": "for bidirectional=True, write direction='bidirectional'",
    "input_size|hidden_size|num_layers": "for PyTorch's nn.RNN, write nn.SimpleRNN",
    "nonlinearity": "write activation=",
    "norm_first": "write normalize_before=",
    "return_indices": "write return_mask=",
    "count_include_pad": "write exclusive=, which is its opposite",
    "(kernel_size|stride|padding)": r"write \1s=",
    "(min|max)_val": r"write \1=",
    "lambd": "write threshold=",
    "beta": "write delta=beta and is_huber=False",
    "persistent": "write persistable=",
    "recurse": "write include_sublayers=",
    "target": "write label=",
    "hx": "write initial_states=, or states= for a cell",
    "mask": f"write src_mask=; {_MASKS}",
    "(src_|tgt_|memory_)?key_padding_mask": "pass ~padding_mask[:, None, None, :] as the attention "
    f"mask; {_MASKS}",
    "(src_|tgt_|memory_)?is_causal": "leave it out, and pass gs.ones([n, n], 'bool').tril() as the "
    "attention mask",
    "need_weights": "pass it to the constructor",
}

ATTRIBUTES = {
    "gradsmith.nn": _NAMES,
    "gradsmith.nn.initializer": {
        "(xavier_|kaiming_|trunc_)?(uniform|normal)_": _INITIALIZER,
        "(constant|zeros|ones|orthogonal)_": _INITIALIZER,
    },
    "gradsmith.nn.utils": {
        "rnn": "there are no packed sequences, so pad the batch and pass sequence_length=",
    },
    "_BatchNorm": {"running_mean": "write _mean", "running_var": "write _variance"},
}
KEYWORDS = {"Layer": _ARGUMENTS}
