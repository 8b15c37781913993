"""PyTorch's spellings for training either mean what they mean there, or say what to write."""

import copy
import inspect
import pickle

import pytest

import gradsmith as gs
from gradsmith import _training_hints, amp, autograd, io, optimizer, profiler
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


def test_zero_grad_makes_a_step_skip_an_unused_parameter(p):
    momentum = optimizer.Momentum(0.5, momentum=0.5, parameters=[p])
    p.sum().backward()
    momentum.step()
    momentum.zero_grad()
    momentum.step()
    assert p.grad is None and p.tolist() == [0.5, 1.5]


def test_zero_grad_can_keep_zeros(p, sgd):
    p.sum().backward()
    sgd.zero_grad(set_to_none=False)
    assert p.grad.tolist() == [0, 0]


@pytest.mark.parametrize("kind", OPTIMIZERS)
def test_load_state_dict_restores(kind, p):
    old, new = (kind(0.5, parameters=[p]) for _ in range(2))
    old.set_lr(0.25)
    assert new.load_state_dict(old.state_dict()) == ([], [])
    assert new.get_lr() == 0.25


def test_a_function_written_for_pytorch_works(p):
    class Power(autograd.Function):
        @staticmethod
        def forward(ctx, x, exponent):
            ctx.save_for_backward(x)
            ctx.exponent = exponent
            return x**exponent

        @staticmethod
        def backward(ctx, gradient):
            (x,) = ctx.saved_tensors
            return gradient * ctx.exponent * x ** (ctx.exponent - 1), None

    Power.apply(p, 3).sum().backward()
    assert p.grad.tolist() == pytest.approx([3, 12])


def test_setup_context_is_refused():
    with pytest.raises(TypeError, match=r"Square: .*take ctx as the first argument of forward"):

        class Square(autograd.Function):
            @staticmethod
            def setup_context(ctx, inputs, output): ...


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
    with pytest.raises(TypeError, match=r"'params', write parameters=.*'lr', write learning_rate="):
        kind(params=[p], lr=0.1)


@pytest.mark.parametrize("kind", SCHEDULERS)
def test_a_scheduler_that_is_given_the_optimizer_says_what_to_write(kind, sgd):
    for call in (lambda: kind(sgd), lambda: kind(sgd, 10, gamma=0.5), lambda: kind(optimizer=sgd)):
        with pytest.raises(TypeError, match=rf"^{kind.__name__}: .*learning_rate=scheduler"):
            call()


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda: optimizer.AdamW(0.1, betas=(0.9, 0.95), eps=1e-6), "beta1=.*epsilon="),
        (lambda: optimizer.Adam(0.1, [gs.ones([1])]), "the parameters by keyword"),
        (lambda: optimizer.SGD(0.1, momentum=0.9), "optimizer.Momentum"),
        (lambda: optimizer.RMSProp(0.1, alpha=0.9), "rho="),
        (lambda: lr.OneCycleLR(max_lr=0.1, total_steps=5), "max_learning_rate="),
        (lambda: io.DataLoader(DATA, 2), r"DataLoader\(dataset, batch_size="),
        (lambda: io.DataLoader(DATA, pin_memory=True), "'pin_memory', leave it out"),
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
def test_pytorchs_arguments_say_what_to_write(call, remedy):
    with pytest.raises(TypeError, match=remedy):
        call()


def test_a_groups_lr_warns_that_learning_rate_is_a_factor(p):
    with pytest.raises(ValueError, match="'learning_rate', which is a factor that multiplies"):
        optimizer.SGD(0.1, parameters=[{"params": [p], "lr": 0.01}])


def test_each_missing_attribute_is_missing_and_gives_its_remedy(sgd):
    owners = {each.__name__: each for each in (optimizer, lr, amp, io, autograd, profiler)}
    owners |= {"Optimizer": sgd, "LRScheduler": lr.StepDecay(0.1, 1)}
    owners |= {"GradScaler": amp.GradScaler(), "Profiler": profiler.Profiler()}
    assert owners.keys() == _training_hints._ATTRIBUTES.keys()
    for label, owner in owners.items():
        for name, remedy in _training_hints._ATTRIBUTES[label].items():
            with pytest.raises(AttributeError) as caught:
                getattr(owner, name)
            assert str(caught.value).endswith(f"has no attribute '{name}': {remedy}")
        with pytest.raises(AttributeError, match=r"has no attribute 'nothing'$"):
            _ = owner.nothing


def test_no_hint_hides_an_argument_of_a_constructor():
    others = [io.DataLoader, amp.auto_cast, amp.GradScaler, profiler.Profiler]
    for kind in OPTIMIZERS + SCHEDULERS + others:
        hinted = {
            k for base in kind.__mro__ for k in _training_hints._KEYWORDS.get(base.__name__, ())
        }
        assert hinted and hinted.isdisjoint(inspect.signature(kind).parameters), kind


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
