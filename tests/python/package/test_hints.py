"""A spelling of PyTorch's that does not work here says what to write."""

import copy
import importlib
import inspect
import pickle

import pytest

import gradsmith as gs
import gradsmith.distributed as dist
import gradsmith.nn.functional as F
from gradsmith import _hints, amp, io, nn, optimizer, profiler
from gradsmith.optimizer import lr

OPTIMIZERS = [getattr(optimizer, name) for name in optimizer.__all__ if name != "lr"]
OPTIMIZERS.remove(optimizer.Optimizer)
SCHEDULERS = [getattr(lr, name) for name in lr.__all__]
DATA = [10, 20, 30]


@pytest.fixture
def p(leaf):
    return leaf([1.0, 2.0])


@pytest.fixture
def sgd(p):
    return optimizer.SGD(0.5, parameters=[p])


@pytest.mark.parametrize(
    ("owner", "name", "hint"),
    [
        (gs.jit, "trace", r"jit\.save\(layer, path"),
        (gs.jit, "script", r"jit\.save\(layer, path"),
        (dist, "init_process_group", r"init_parallel_env\(\)"),
        (gs.utils, "data", r"gradsmith\.io"),
        (gs.device, "is_available", r"device_count\(\) > 0"),
        (gs.device.cuda, "is_available", r"device_count\(\) > 0"),
        (nn, "BatchNorm2d", "nn.BatchNorm2D; its momentum is 1 minus"),
        (nn, "MaxPool1d", "nn.MaxPool1D"),
        (nn, "ConvTranspose2d", "nn.Conv2DTranspose"),
        (nn, "Dropout2d", "write Dropout2D"),
        (nn, "init", "nn.initializer"),
        (nn.initializer, "xavier_uniform_", "call it on the parameter"),
        (nn.utils, "rnn", "sequence_length"),
        (nn.BatchNorm1D(1), "running_var", "write _variance"),
        (gs.cuda, "manual_seed_all", "seeds all devices"),
        (gs.ones([1]), "grad_fn", "is_leaf"),
        (gs.ones([1]), "new_zeros", r"gs\.zeros\(shape"),
        (nn.Linear(1, 1).weight, "view_as", "reshape"),
    ],
)
def test_a_missing_attribute_says_what_to_write(owner, name, hint):
    with pytest.raises(AttributeError, match=f"has no attribute '{name}'; .*{hint}"):
        getattr(owner, name)
    # Only a tensor hides such attributes, since other classes have few.
    assert name not in dir(owner) or isinstance(owner, nn.Layer)


def test_every_table_of_attributes_is_installed_and_hides_nothing(sgd):
    objects = {"Optimizer": sgd, "LRScheduler": lr.StepDecay(0.1, 1), "Tensor": gs.ones([1])}
    objects |= {"GradScaler": amp.GradScaler(), "Profiler": profiler.Profiler()}
    objects |= {"_BatchNorm": nn.BatchNorm1D(1)}
    for label, table in _hints.ATTRIBUTES.items():
        owner = objects[label] if label in objects else importlib.import_module(label)
        for name in filter(str.isidentifier, table):
            with pytest.raises(AttributeError) as caught:
                getattr(owner, name)
            assert str(caught.value).endswith(f"has no attribute '{name}'; {table[name]}")
        with pytest.raises(AttributeError, match=r"has no attribute 'nothing'$"):
            _ = owner.nothing


def test_the_modules_with_ops_have_no_getattr_which_would_slow_down_their_lookup():
    assert "__getattr__" not in {*vars(gs), *vars(F)}


@pytest.mark.parametrize(
    ("module", "advice"), [("optim.lr_scheduler", r"optimizer\.lr"), ("utils.data", r"\.io")]
)
def test_a_missing_module_says_what_to_import(module, advice):
    with pytest.raises(ModuleNotFoundError, match=f"; .*{advice}"):
        importlib.import_module(f"gradsmith.{module}")


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (lambda: gs.load("a", map_location="cpu"), "^load: .* 'map_location'; write place="),
        (lambda: gs.load("a", weights_only=True), "'weights_only'; leave it out"),
        (lambda: gs.jit.load("a", map_location="cpu"), "'map_location'; call set_device"),
        (lambda: dist.all_reduce(gs.ones([1]), async_op=True), "^all_reduce: .* sync_op=False"),
        (lambda: dist.load_state_dict({}, checkpoint_id="a"), "write path="),
        (lambda: gs.DataParallel(gs.nn.ReLU(), device_ids=[0]), "^DataParallel: .* 'device_ids'"),
        (lambda: gs.load("a", other=1), "unexpected keyword argument 'other'"),
        (lambda: nn.Softmax(dim=1), "^Softmax: .*axis="),
        (lambda: nn.LayerNorm(2, eps=0.1), "epsilon="),
        (lambda: nn.LSTM(2, 2, batch_first=True, bidirectional=True), "time_major.*direction="),
        (lambda: nn.RNN(2, 2), "SimpleRNN"),
        (lambda: nn.RNN(input_size=2, hidden_size=2), "SimpleRNN"),
        (lambda: nn.SELU(True), "position of 'scale'"),
        (lambda: nn.MaxPool2D(2, 2, 0, 1), "position of 'return_mask'"),
        (lambda: nn.TransformerEncoderLayer(2, 1), "^TransformerEncoderLayer.*dim_feedforward"),
        (lambda: nn.Layer().register_buffer("a", None, persistent=False), "persistable="),
        (lambda: nn.MultiHeadAttention(2, 1)(None, key_padding_mask=None), "opposite"),
        (lambda: optimizer.AdamW(0.1, betas=(0.9, 0.95), eps=1e-6), "beta1=.*epsilon="),
        (lambda: optimizer.Adam(0.1, [gs.ones([1])]), "the parameters by keyword"),
        (lambda: optimizer.SGD(0.1, momentum=0.9), "optimizer.Momentum"),
        (lambda: optimizer.RMSProp(0.1, alpha=0.9), "rho="),
        (lambda: lr.OneCycleLR(max_lr=0.1, total_steps=5), "max_learning_rate="),
        (lambda: io.DataLoader(DATA, 2), r"DataLoader\(dataset, batch_size="),
        (lambda: io.DataLoader(DATA, pin_memory=True), "'pin_memory'; leave it out"),
        (lambda: io.DataLoader(DATA, sampler=[0]), r"batch_sampler=gs.io.BatchSampler\(sampler="),
        (lambda: io.TensorDataset(gs.ones([2]), gs.ones([2])), r"TensorDataset\(\[x, y\]\)"),
        (lambda: io.BatchSampler(io.RandomSampler(DATA), batch_size=2), r"\(sampler=sampler"),
        (lambda: io.BatchSampler(io.RandomSampler(DATA), 2, False), r"\(sampler=sampler"),
        (lambda: amp.auto_cast("cpu"), "takes no device"),
        (lambda: amp.auto_cast(enabled=False), "enable="),
        (lambda: amp.GradScaler("cuda", enabled=True), "takes no device.*enable="),
        (lambda: profiler.Profiler(activities=[]), "targets="),
    ],
)
def test_an_argument_of_pytorchs_says_what_to_write(call, hint):
    with pytest.raises(TypeError, match=f"(?s){hint}"):
        call()


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_an_optimizer_called_as_in_pytorch_says_what_to_write(kind, p):
    order = rf"write {kind.__name__}\(learning_rate=..., parameters=model.parameters\(\)\)"
    for call in (
        lambda: kind([p]),
        lambda: kind([p], 0.1),
        lambda: kind(iter([p]), lr=0.1),
        lambda: kind([{"params": [p]}], lr=0.1),
    ):
        with pytest.raises(TypeError, match=order):
            call()
    with pytest.raises(
        TypeError, match=r"'params'; write parameters=\n.*'lr'; write learning_rate="
    ):
        kind(params=[p], lr=0.1)


@pytest.mark.parametrize("kind", SCHEDULERS)
def test_a_scheduler_that_is_given_the_optimizer_says_what_to_write(kind, sgd):
    for call in (lambda: kind(sgd), lambda: kind(sgd, 10, gamma=0.5), lambda: kind(optimizer=sgd)):
        with pytest.raises(TypeError, match=rf"^{kind.__name__}: .*learning_rate=scheduler"):
            call()


def test_a_groups_lr_warns_that_learning_rate_is_a_factor(p):
    with pytest.raises(ValueError, match="'learning_rate', which is a factor that multiplies"):
        optimizer.SGD(0.1, parameters=[{"params": [p], "lr": 0.01}])


def test_a_users_scheduler_that_is_given_the_optimizer_says_what_to_write(sgd):
    class Mine(lr.LRScheduler): ...

    with pytest.raises(TypeError, match=r"^LRScheduler: .*learning_rate=scheduler"):
        Mine(sgd)


def test_every_table_of_keywords_is_installed_and_lists_no_real_argument():
    classes = [*OPTIMIZERS, *SCHEDULERS, io.DataLoader, gs.DataParallel]
    classes += [amp.auto_cast, amp.GradScaler, profiler.Profiler]
    owners = [(base.__name__, each) for each in classes for base in each.__mro__]
    functions = [gs.save, gs.load, dist.barrier, dist.broadcast_object_list]
    owners += [(each.__name__, each) for each in functions]
    owners += [("jit.load", gs.jit.load), ("collective", dist.all_gather)]
    owners += [("sharded checkpoint", dist.save_state_dict)]
    assert _hints.KEYWORDS.keys() <= dict(owners).keys()
    for label, owner in owners:
        # The layers share one table, of which each takes some keywords.
        for name, hint in _hints.KEYWORDS.get(label, {}).items() if label != "Layer" else ():
            with pytest.raises(TypeError) as caught:
                owner(**{name: None})
            assert str(caught.value) == f"{owner.__name__}: has no argument '{name}'; {hint}"


def test_a_keyword_that_the_constructor_takes_gets_no_hint():
    with pytest.raises(TypeError, match=r"^Linear: has no argument 'eps'; write epsilon=$"):
        nn.Linear(1, 1, bias=False, device="cpu", eps=0.1)


def test_a_function_with_hints_keeps_its_signature_and_can_be_pickled():
    assert pickle.loads(pickle.dumps(gs.load)) is gs.load
    assert list(inspect.signature(dist.barrier).parameters) == ["group"]
    assert list(inspect.signature(optimizer.SGD).parameters)[:2] == ["learning_rate", "parameters"]


def test_a_subclass_may_use_pytorchs_names(p):
    class Mine(optimizer.SGD):
        def __init__(self, params, lr):
            super().__init__(lr, params)
            self.state = {"calls": 0}

    mine = Mine([p], lr=0.5)
    assert (mine.get_lr(), mine.state) == (0.5, {"calls": 0})


def test_an_object_with_hints_can_be_copied_and_inspected():
    scheduler = lr.StepDecay(0.5, 1)
    assert pickle.loads(pickle.dumps(scheduler))() == copy.deepcopy(scheduler)() == 0.5
    assert "step" in dict(inspect.getmembers(scheduler))


@pytest.mark.parametrize(
    "call",
    [
        lambda group: optimizer.SGD(0.1, parameters=[group]),
        lambda group: optimizer.AdamW(0.1, parameters=[group]),
        lambda _: amp.auto_cast(custom_white_list=["no_such_op"]),
        lambda _: profiler.Profiler(targets=[profiler.ProfilerTarget.GPU]),
    ],
)
def test_a_constructors_warning_points_at_its_caller(call):
    own = gs.create_parameter([1], "float32", attr=gs.ParamAttr(learning_rate=0.25))
    with pytest.warns(Warning) as caught:
        call({"params": [own], "learning_rate": 0.5})
    assert [each.filename for each in caught] == [__file__]
