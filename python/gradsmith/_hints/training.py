"""Hints for optimizers, schedulers, loaders, mixed precision, autograd and the profiler."""

from collections.abc import Callable, Iterable

_SCHEDULER_FIRST = (
    "a scheduler takes a learning rate in place of the optimizer, and the optimizer takes the "
    "scheduler: scheduler = lr.StepDecay(0.1, step_size=10), and then "
    "Adam(learning_rate=scheduler, parameters=model.parameters())"
)
_SCHEDULERS = {
    "CosineAnnealingLR": "CosineAnnealingDecay",
    "ExponentialLR": "ExponentialDecay",
    "LambdaLR": "LambdaDecay",
    "MultiStepLR": "MultiStepDecay",
    "MultiplicativeLR": "MultiplicativeDecay",
    "PolynomialLR": "PolynomialDecay",
    "ReduceLROnPlateau": "ReduceOnPlateau",
    "SequentialLR": "LinearWarmup for a warmup before another scheduler",
    "StepLR": "StepDecay",
}
_AUTO_CAST = (
    "write gs.amp.auto_cast(enable=True, dtype='bfloat16') or the like, which applies to every "
    "device, and whose default dtype is float16"
)
_DETECT_NAN = "write with gs.autograd.detect_nan():"

# Missing attributes, by the name of the module or the class.
ATTRIBUTES = {
    "gradsmith.optimizer": {
        "RMSprop": "write RMSProp, which has other defaults and adds epsilon under the root",
        "lr_scheduler": f"the schedulers are in gs.optimizer.lr; {_SCHEDULER_FIRST}",
    },
    "gradsmith.optimizer.lr": {
        name: f"write {ours}; {_SCHEDULER_FIRST}" for name, ours in _SCHEDULERS.items()
    },
    "gradsmith.amp": {"autocast": _AUTO_CAST},
    "gradsmith.io": {
        "DistributedSampler": "pass a DistributedBatchSampler as the loader's batch_sampler",
        "SequentialSampler": "write SequenceSampler",
        "default_collate": "write default_collate_fn",
    },
    "gradsmith.autograd": {
        "Variable": "write gs.to_tensor(data, stop_gradient=False)",
        "detect_anomaly": _DETECT_NAN,
        "functional": "jacobian, hessian, vjp and jvp are in gs.autograd itself",
        "inference_mode": "write gs.no_grad()",
        "profiler": "write gs.profiler.Profiler",
        "set_detect_anomaly": _DETECT_NAN,
    },
    "gradsmith.profiler": {
        "ProfilerActivity": "write ProfilerTarget",
        "profile": "write Profiler",
        "record_function": "write RecordEvent",
        "schedule": "write make_scheduler(closed=wait, ready=warmup, record=active)",
        "tensorboard_trace_handler": "write export_chrome_tracing",
    },
    "Optimizer": {
        "add_param_group": "give every group to the constructor, even one that is frozen at first",
        "param_groups": (
            "read the learning rate with get_lr() and change it with set_lr(value); give other "
            "settings to the constructor, as in parameters=[{'params': ..., 'weight_decay': 0.0}]"
        ),
        "state": "write state_dict()",
    },
    "LRScheduler": {
        "get_last_lr": "read last_lr, which is one number",
        "load_state_dict": "write set_state_dict",
    },
    "GradScaler": {"get_scale": "read state_dict()['scale']", "is_enabled": "write is_enable()"},
    "Profiler": {"export_chrome_trace": "write export(path)", "key_averages": "write summary()"},
}

_FUSED = "leave it out, because each update is one fused kernel anyway"
_MOMENTUM = "write gs.optimizer.Momentum, which takes 'momentum' and 'use_nesterov'"

# Keywords that a constructor lacks, by the name of its class or of a base class.
KEYWORDS = {
    "Optimizer": {
        "betas": "write beta1= and beta2=",
        "eps": "write epsilon=",
        "foreach": _FUSED,
        "fused": _FUSED,
        "lr": "write learning_rate=",
        "maximize": "leave it out, and negate a loss that is to be maximized",
        "params": "write parameters=",
    },
    "SGD": {"momentum": _MOMENTUM, "nesterov": _MOMENTUM},
    "Momentum": {"nesterov": "write use_nesterov="},
    "RMSProp": {"alpha": "write rho="},
    "LRScheduler": {"optimizer": _SCHEDULER_FIRST},
    "LinearLR": {"total_iters": "write total_steps="},
    "OneCycleLR": {
        "div_factor": "write divide_factor=",
        "epochs": "write total_steps=epochs * steps_per_epoch",
        "max_lr": "write max_learning_rate=",
        "pct_start": "write phase_pct=",
    },
    "CyclicLR": {
        "base_lr": "write base_learning_rate=",
        "max_lr": "write max_learning_rate=",
    },
    "DataLoader": {
        "generator": "call gs.seed(), which the order of the samples follows",
        "pin_memory": "leave it out, because every copy to a GPU goes through pinned memory",
        "sampler": "write batch_sampler=gs.io.BatchSampler(sampler=sampler, batch_size=...)",
    },
    "auto_cast": {"device_type": _AUTO_CAST, "enabled": "write enable="},
    "GradScaler": {
        "backoff_factor": "write decr_ratio=",
        "device": "leave it out, because a scaler serves every device",
        "enabled": "write enable=",
        "growth_factor": "write incr_ratio=",
        "growth_interval": "write incr_every_n_steps=",
        "init_scale": "write init_loss_scaling=",
    },
    "Profiler": {"activities": "write targets=", "schedule": "write scheduler="},
}
# Renaming the key alone would silently change the rate.
GROUP_KEYS = KEYWORDS["Optimizer"] | {
    "lr": "write 'learning_rate', which is a factor that multiplies the optimizer's learning rate",
    "betas": "write 'beta1' and 'beta2'",
    "eps": "write 'epsilon'",
}

# How to recognize positional arguments in PyTorch's order, and the remedy, in which {} stands for
# the name of the class.
POSITIONALS: dict[str, tuple[Callable[..., bool], str]] = {
    "Optimizer": (
        lambda first, *_: _is_collection(first),
        "the first argument is the learning rate; write "
        "{}(learning_rate=..., parameters=model.parameters())",
    ),
    **dict.fromkeys(
        ("Adagrad", "Adam", "AdamW", "LBFGS", "Momentum", "RMSProp"),
        (
            lambda _, second=None, *__: _is_collection(second),
            "pass the parameters by keyword, as in {}(0.001, parameters=model.parameters())",
        ),
    ),
    "LRScheduler": (lambda first, *_: hasattr(first, "set_lr_scheduler"), _SCHEDULER_FIRST),
    "DataLoader": (
        lambda _, second=None, *__: isinstance(second, int),
        "the second argument is not the batch size; write {}(dataset, batch_size=...)",
    ),
    "TensorDataset": (lambda _, *others: bool(others), "it takes one list; write {}([x, y])"),
    "auto_cast": (lambda first, *_: isinstance(first, str), f"it takes no device; {_AUTO_CAST}"),
    "GradScaler": (
        lambda first, *_: isinstance(first, str),
        "it takes no device; write {}(), which serves every device",
    ),
}


def _is_collection(given: object) -> bool:
    """Whether it could be a list of parameters, which a string, a tensor or an array is not."""
    return isinstance(given, Iterable) and not (isinstance(given, str) or hasattr(given, "shape"))
