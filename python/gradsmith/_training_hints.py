"""Errors that tell a PyTorch user what to write for optimizers, loaders, AMP, autograd and so on.

Each table maps a PyTorch spelling to its remedy. A spelling that works is in none of them.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, TypeVar

Class = TypeVar("Class", bound=type[Any])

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
_DETECT_NAN = "use `with gs.autograd.detect_nan():`"

# Missing attributes, by the name of the module or the class.
_ATTRIBUTES = {
    "gradsmith.optimizer": {
        "RMSprop": "use RMSProp, which has other defaults and adds epsilon under the root",
        "lr_scheduler": f"the schedulers are in gs.optimizer.lr; {_SCHEDULER_FIRST}",
    },
    "gradsmith.optimizer.lr": {
        name: f"use {ours}; {_SCHEDULER_FIRST}" for name, ours in _SCHEDULERS.items()
    },
    "gradsmith.amp": {"autocast": _AUTO_CAST},
    "gradsmith.io": {
        "DistributedSampler": "pass a DistributedBatchSampler as the loader's batch_sampler",
        "SequentialSampler": "use SequenceSampler",
        "default_collate": "use default_collate_fn",
    },
    "gradsmith.autograd": {
        "Variable": "use gs.to_tensor(data, stop_gradient=False)",
        "detect_anomaly": _DETECT_NAN,
        "functional": "jacobian, hessian, vjp and jvp are in gs.autograd itself",
        "inference_mode": "use gs.no_grad()",
        "profiler": "use gs.profiler.Profiler",
        "set_detect_anomaly": _DETECT_NAN,
    },
    "gradsmith.profiler": {
        "ProfilerActivity": "use ProfilerTarget",
        "profile": "use Profiler",
        "record_function": "use RecordEvent",
        "schedule": "use make_scheduler(closed=wait, ready=warmup, record=active)",
        "tensorboard_trace_handler": "use export_chrome_tracing",
    },
    "Optimizer": {
        "add_param_group": "give every group to the constructor, even one that is frozen at first",
        "param_groups": (
            "read the learning rate with get_lr() and change it with set_lr(value); give other "
            "settings to the constructor, as in parameters=[{'params': ..., 'weight_decay': 0.0}]"
        ),
        "state": "use state_dict()",
    },
    "LRScheduler": {
        "get_last_lr": "read last_lr, which is one number",
        "load_state_dict": "use set_state_dict",
    },
    "GradScaler": {"get_scale": "read state_dict()['scale']", "is_enabled": "use is_enable()"},
    "Profiler": {"export_chrome_trace": "use export(path)", "key_averages": "use summary()"},
}

_FUSED = "leave it out, because each update is one fused kernel anyway"
_MOMENTUM = "use gs.optimizer.Momentum, which takes 'momentum' and 'use_nesterov'"

# Keywords that a constructor lacks, by the name of its class or of a base class.
_KEYWORDS = {
    "Optimizer": {
        "betas": "write beta1=..., beta2=...",
        "eps": "write epsilon=...",
        "foreach": _FUSED,
        "fused": _FUSED,
        "lr": "write learning_rate=...",
        "maximize": "leave it out, and negate a loss that is to be maximized",
        "params": "write parameters=...",
    },
    "SGD": {"momentum": _MOMENTUM, "nesterov": _MOMENTUM},
    "Momentum": {"nesterov": "write use_nesterov=..."},
    "RMSProp": {"alpha": "write rho=..."},
    "LRScheduler": {"optimizer": _SCHEDULER_FIRST},
    "LinearLR": {"total_iters": "write total_steps=..."},
    "OneCycleLR": {
        "div_factor": "write divide_factor=...",
        "epochs": "write total_steps=epochs * steps_per_epoch",
        "max_lr": "write max_learning_rate=...",
        "pct_start": "write phase_pct=...",
    },
    "CyclicLR": {
        "base_lr": "write base_learning_rate=...",
        "max_lr": "write max_learning_rate=...",
    },
    "DataLoader": {
        "generator": "call gs.seed(), which the order of the samples follows",
        "pin_memory": "leave it out, because every copy to a GPU goes through pinned memory",
        "sampler": "write batch_sampler=gs.io.BatchSampler(sampler=sampler, batch_size=...)",
    },
    "auto_cast": {"device_type": _AUTO_CAST, "enabled": "write enable=..."},
    "GradScaler": {
        "backoff_factor": "write decr_ratio=...",
        "device": "leave it out, because a scaler serves every device",
        "enabled": "write enable=...",
        "growth_factor": "write incr_ratio=...",
        "growth_interval": "write incr_every_n_steps=...",
        "init_scale": "write init_loss_scaling=...",
    },
    "Profiler": {"activities": "write targets=...", "schedule": "write scheduler=..."},
}
# Renaming the key alone would silently change the rate.
_GROUP_KEYS = _KEYWORDS["Optimizer"] | {
    "lr": "write 'learning_rate', which is a factor that multiplies the optimizer's learning rate",
    "betas": "write 'beta1' and 'beta2'",
    "eps": "write 'epsilon'",
}

# How to recognize positional arguments in PyTorch's order, and the remedy, in which {} stands for
# the name of the class.
_POSITIONALS: dict[str, tuple[Callable[..., bool], str]] = {
    "Optimizer": (
        lambda first, *_: _is_collection(first),
        "the first argument is the learning rate, so write "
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
        "the second argument is not the batch size, so write {}(dataset, batch_size=...)",
    ),
    "TensorDataset": (lambda _, *others: bool(others), "it takes one list, so write {}([x, y])"),
    "auto_cast": (lambda first, *_: isinstance(first, str), f"it takes no device; {_AUTO_CAST}"),
    "GradScaler": (
        lambda first, *_: isinstance(first, str),
        "it takes no device, so write {}(), which serves every device",
    ),
}


def _is_collection(given: object) -> bool:
    """Whether it could be a list of parameters, which a string, a tensor or an array is not."""
    return isinstance(given, Iterable) and not (isinstance(given, str) or hasattr(given, "shape"))


def _remedies(table: dict[str, str], given: Iterable[str]) -> list[str]:
    return [f"for PyTorch's '{key}', {table[key]}" for key in given if key in table]


def group_key_hints(unknown: Iterable[str]) -> str:
    """Returns what to append to the error for these keys of a parameter group."""
    return "".join(f"; {each}" for each in _remedies(_GROUP_KEYS, unknown))


def add_module_hints(module: str) -> None:
    """Makes the AttributeError for a PyTorch name in this module give the remedy."""
    table = _ATTRIBUTES[module]

    def missing(name: str) -> NoReturn:
        remedy = f": {table[name]}" if name in table else ""
        raise AttributeError(f"module '{module}' has no attribute '{name}'{remedy}")

    # A `def __getattr__` in the module would make a type checker accept every name.
    vars(sys.modules[module])["__getattr__"] = missing


class _Missing:
    """An attribute that raises when it is read. Unlike `__getattr__`, it slows no other one."""

    def __init__(self, name: str, remedy: str) -> None:
        self.__doc__ = f"has no attribute '{name}': {remedy}"

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise AttributeError(f"'{owner.__name__}' object {self.__doc__}")


def with_hints(cls: Class) -> Class:
    """Makes a class answer PyTorch's attributes and constructor arguments with the remedy.

    It wraps the class's own `__init__`, which adds a frame to the `stacklevel` of its warnings.
    """
    for name, remedy in _ATTRIBUTES.get(cls.__name__, {}).items():
        setattr(cls, name, _Missing(name, remedy))
    # The arguments reach an abstract class through a subclass, which has checked them.
    if getattr(cls, "__abstractmethods__", None):
        return cls
    bases = [base.__name__ for base in cls.__mro__]
    table = {key: text for base in bases for key, text in _KEYWORDS.get(base, {}).items()}
    orders = [_POSITIONALS[base] for base in bases if base in _POSITIONALS]
    construct = cls.__init__

    @functools.wraps(construct)
    def checked(self: object, /, *args: object, **keywords: object) -> None:
        if args or not table.keys().isdisjoint(keywords):
            found = [text.format(cls.__name__) for test, text in orders if args and test(*args)]
            if found := found + _remedies(table, keywords):
                raise TypeError(f"{cls.__name__}: {'; '.join(found)}")
        construct(self, *args, **keywords)

    cls.__init__ = checked
    return cls
