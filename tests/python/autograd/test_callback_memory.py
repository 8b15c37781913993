"""Hooks, contexts and recomputed functions are freed, in cycles and in deep chains too."""

import gc
import math
import weakref

import pytest

from gradsmith.autograd import PyLayer, recompute


class Owner:
    """Stands for a model: the graph holds one of its methods, and it holds tensors."""

    def hook(self, gradient):
        return gradient * 2

    def block(self, x):
        return (x * 2).sin()


class Keeping(PyLayer):
    @staticmethod
    def forward(ctx, x, owner):
        ctx.owner, ctx.results = owner, (x * 1, x * 1)
        return ctx.results

    @staticmethod
    def backward(ctx, first, second):
        return first + second


def hook_on_leaf(owner, x):
    owner.x = x.detach()
    owner.x.stop_gradient = False
    owner.x.register_hook(owner.hook)
    return owner.x * 1


def hook_on_result(owner, x):
    owner.h = x * 2
    owner.h.register_hook(owner.hook)
    return owner.h


def hook_on_view(owner, x):
    owner.h = (x * 2)[:]
    owner.h.register_hook(owner.hook)
    return owner.h


def hook_before_write(owner, x):
    return hook_on_result(owner, x).add_(1)


def hook_behind_loss(owner, x):
    h = x * 2
    h.register_hook(owner.hook)
    owner.loss = h.sum()
    return owner.loss


def hook_behind_loss_on_kept_result(owner, x):
    owner.loss = hook_on_result(owner, x).sum()
    return owner.loss


def one_output_of_layer(owner, x):
    owner.y = Keeping.apply(x, owner)[0]
    return owner.y


def both_outputs_of_layer(owner, x):
    owner.ys = Keeping.apply(x, owner)
    return owner.ys[0]


def recomputed_method(owner, x):
    owner.y = recompute(owner.block, x)
    return owner.y


def hook_behind_two_results(owner, x):
    h = x * 2
    h.register_hook(owner.hook)
    owner.a, owner.b = h + 1, h * 3
    return owner.a + owner.b


def hook_added_behind_older_results(owner, x):
    owner.x = x.detach().requires_grad_()
    owner.results = {"a": owner.x + 1, "b": (owner.x[:], owner.x.exp())}
    owner.x.register_hook(owner.hook)
    return owner.results["a"]


def hook_far_behind_a_result(owner, x):
    h = x * 1
    h.register_hook(owner.hook)
    for _ in range(3000):
        h = h + 1
    owner.h = h
    return h


def hooks_of_two_owners(owner, x):
    h, other = x * 2, Owner()
    for each in (owner, other):
        h.register_hook(each.hook)
        each.result = h + 1
    return owner.result


def hook_behind_a_tensor_that_a_layer_saved(owner, x):
    class Capturing(PyLayer):
        forward = staticmethod(lambda ctx, x: ctx.save_for_backward(owner.h) or x * 1)
        backward = staticmethod(lambda ctx, gradient: gradient)

    hook_on_result(owner, x)
    owner.y = Capturing.apply(x)
    return owner.y


def two_results_of_a_recomputed_method(owner, x):
    y = recompute(owner.block, x)
    owner.a, owner.b = y + 1, y * 2
    return owner.a


CYCLES = [
    hook_on_leaf,
    hook_on_result,
    hook_on_view,
    hook_before_write,
    one_output_of_layer,
    recomputed_method,
    hook_behind_loss,
    hook_behind_loss_on_kept_result,
    both_outputs_of_layer,
    hook_behind_two_results,
    hook_added_behind_older_results,
    hook_far_behind_a_result,
    hooks_of_two_owners,
    hook_behind_a_tensor_that_a_layer_saved,
    two_results_of_a_recomputed_method,
]


@pytest.mark.parametrize("cycle", CYCLES)
@pytest.mark.parametrize("runs_backward", [False, True])
def test_the_collector_frees_a_cycle_through_the_graph(cycle, runs_backward, leaf):
    owner = Owner()
    y = cycle(owner, leaf([1]))
    if runs_backward:
        y.backward()
    reference = weakref.ref(owner)
    del owner, y
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("cycle", CYCLES)
def test_the_collector_leaves_alone_what_a_live_graph_needs(cycle, leaf):
    owner = Owner()
    owner.mark = "intact"
    y = cycle(owner, leaf([1])) * 1
    reference = weakref.ref(owner)
    del owner
    gc.collect()
    assert reference().mark == "intact" and not y.stop_gradient


def test_one_live_result_keeps_the_hook_and_other_garbage_still_goes(leaf):
    x, owners = leaf([1]), [Owner(), Owner()]
    for owner in owners:
        owner.x = x
        hook_behind_two_results(owner, x)
    kept, references = owner.b, list(map(weakref.ref, owners))
    del owner, owners
    gc.collect()
    assert [each() is None for each in references] == [True, False]
    kept.backward()
    assert x.grad.item() == 12


@pytest.mark.parametrize("rescue", [lambda b: b, lambda b: b * 1])
def test_a_result_that_a_finalizer_rescues_keeps_its_hook(rescue, leaf):
    class Rescuing(Owner):
        def __del__(self):
            rescued.append(rescue(self.b))

    x, rescued = leaf([1]), []
    hook_behind_two_results(Rescuing(), x)
    gc.collect()
    rescued.pop().backward()
    assert x.grad.item() == 12


def test_young_cycles_go_without_a_full_collection(leaf):
    x, references = leaf([1]), []
    gc.collect()
    gc.disable()
    try:
        for _ in range(500):
            references.append(weakref.ref(owner := Owner()))
            hook_behind_two_results(owner, x)
        del owner
        gc.collect(1)
    finally:
        gc.enable()
    assert all(each() is None for each in references)


def test_the_collector_frees_a_leaf_in_which_a_pass_left_a_recorded_grad(leaf):
    x = leaf(1)
    recompute(lambda x: x.exp().sin().exp(), x).backward(create_graph=True)
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None


def test_the_collector_may_run_in_the_middle_of_a_pass(leaf):
    x = leaf([1])
    y = recomputed_method(Owner(), one_output_of_layer(Owner(), hook_on_result(Owner(), x)))
    y.register_hook(lambda gradient: gradient + 0 * gc.collect())
    y.backward()
    assert x.grad.item() == pytest.approx(8 * math.cos(4))


@pytest.mark.parametrize(
    "build",
    [
        lambda owner, x: Keeping.apply(x, owner)[0],
        lambda owner, x: recompute(owner.block, x),
        lambda owner, x: (y := x.exp()).register_hook(owner.hook) and y,
    ],
)
def test_a_pass_frees_the_user_s_objects_while_the_loss_lives_on(build, leaf):
    owner = Owner()
    loss = build(owner, leaf([1])).sum()
    reference = weakref.ref(owner)
    del owner
    loss.backward(retain_graph=True)
    assert reference() is not None
    loss.backward()
    assert reference() is None


def test_a_removed_hook_is_freed_at_once(leaf):
    x, owner = leaf(1), Owner()
    handle, reference = x.register_hook(owner.hook), weakref.ref(owner)
    del owner
    handle.remove()
    assert reference() is None


def test_a_finalizer_may_use_the_graph_that_is_being_freed(run_python):
    run_python("""
        class Hook:
            def __call__(self, gradient): pass
            def __del__(self):
                y.register_hook(lambda gradient: None)
                y.retain_grads()
                try:
                    y.backward()
                except RuntimeError as error:
                    errors.append(str(error))

        x, errors = gs.to_tensor(0.0, stop_gradient=False), []
        y = x.exp()
        y.register_hook(Hook())
        y = y.sum()
        y.backward()
        assert x.grad.item() == 1 and "retain_graph" in errors[0]
    """)


@pytest.mark.parametrize(
    "step",
    [
        "h = Keep.apply(h)",
        "h = KeepCaptured.apply(x)",
        "h = gs.autograd.recompute(lambda h: (h * 0).sin() + h, h)",
        "h, before = h * 1, h; h.register_hook(lambda gradient, before=before: None); del before",
        "h = h * 1; h.retain_grads()",
    ],
)
def test_a_deep_chain_runs_and_is_freed(step, run_python):
    # On a small stack, a modest depth shows any recursion.
    run_python(f"""
        import gc, threading

        class Keep(gs.autograd.PyLayer):
            @staticmethod
            def forward(ctx, h):
                ctx.h = h
                return h * 1

            @staticmethod
            def backward(ctx, gradient):
                return gradient

        class KeepCaptured(Keep):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(h)
                return x * 1

        def run():
            global h
            for runs_backward in (True, False):
                h = x * 1
                for _ in range(10_000):
                    {step}
                gc.collect()
                if runs_backward:
                    h.backward()
                del h
                gc.collect()
                done.append(x.grad.item())

        x, done = gs.to_tensor(1.0, stop_gradient=False), []
        threading.stack_size(256 * 1024)
        thread = threading.Thread(target=run)
        thread.start()
        thread.join()
        assert done == [1, 1]
    """)


@pytest.mark.unsanitized("it measures resident memory")
def test_dropped_graphs_with_callbacks_need_no_collector(run_python):
    # A leak in any one of these is at least 100 MiB.
    run_python("""
        import contextlib, gc, resource

        def resident():
            with open("/proc/self/statm") as status:
                return int(status.read().split()[1]) * resource.getpagesize()

        def leaf():
            x = gs.ones([2**18])
            x.stop_gradient = False
            return x

        class Exp(gs.autograd.PyLayer):
            @staticmethod
            def forward(ctx, x):
                ctx.x, ctx.y = x, x.exp()
                ctx.save_for_backward(x, ctx.y, x * 2)
                return ctx.y

            @staticmethod
            def backward(ctx, gradient):
                return gradient * ctx.y

        def block(x): return gs.autograd.recompute(lambda x: x.exp().sin(), x)

        def layer(): Exp.apply(leaf())
        def layer_with_history(): x = leaf(); gs.grad(Exp.apply(x), x, create_graph=True)
        def recomputed(): block(leaf())
        def recomputed_and_retained(): block(leaf()).backward(retain_graph=True)
        def recomputed_with_history(): x = leaf(); gs.grad(block(x), x, create_graph=True)
        def retained(): h = leaf().exp(); h.retain_grads(); h.sin().backward(create_graph=True)
        def failed():
            y = block(leaf())
            y.register_hook(lambda gradient: 1 / 0)
            with contextlib.suppress(ZeroDivisionError):
                y.backward()

        gc.disable()
        for case in (layer, recomputed, recomputed_and_retained, retained, failed,
                     layer_with_history, recomputed_with_history):
            case()
            before = resident()
            for _ in range(100):
                case()
            assert resident() - before < 30 * 2**20, case.__name__
    """)


def test_removed_hooks_do_not_pile_up_on_a_result(leaf):
    h = leaf(1) * 2
    first = weakref.ref(handle := h.register_hook(print))
    handle.remove()
    del handle
    h.register_hook(print)
    assert first() is None
