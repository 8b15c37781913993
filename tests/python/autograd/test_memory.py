"""Deep graphs do not overflow the stack, and graphs are freed."""

import gc
import sys
import weakref

import pytest

import gradsmith as gs


@pytest.mark.parametrize("step", ["h[0] = h[0]", "h = h.add_(0)"])
def test_a_deep_graph_of_writes_runs_and_is_freed(step, run_python):
    run_python(f"""
        x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        for runs_backward in (True, False):
            h = x * 1
            for _ in range(300_000):
                {step}
            if runs_backward:
                h.backward()
            del h
        assert x.grad.tolist() == [1, 1]
    """)


def test_shared_subgraphs_are_visited_once(leaf):
    h = x = leaf(1)
    for _ in range(200):
        h = h + h
    h.backward()
    assert x.grad.item() == 2.0**200


@pytest.mark.unsanitized("it measures resident memory")
def test_dropped_graphs_give_their_memory_back_without_the_collector(run_python):
    # A leak in any one of these is at least 100 MiB.
    run_python("""
        import gc, resource

        def resident():
            with open("/proc/self/statm") as status:
                return int(status.read().split()[1]) * resource.getpagesize()

        def leaf():
            x = gs.ones([2**18])
            x.stop_gradient = False
            return x

        def saved_result(): leaf().exp()
        def write_of_own_function(): h = leaf() * 1; h.add_(h.sin())
        def write_through_view(): h = leaf() * 1; h[1:].multiply_(h[:-1]).exp_()
        def retained(): leaf().exp().backward(retain_graph=True)
        def grad_with_history(): leaf().sin().backward(create_graph=True)
        def kept_loss(): loss = leaf().exp().sum(); loss.backward(); kept.append(loss)
        def conversions(): gs.to_tensor([leaf().numpy()])

        gc.disable()
        kept = []
        for case in (saved_result, write_of_own_function, write_through_view, retained,
                     grad_with_history, kept_loss, conversions):
            case()
            before = resident()
            for _ in range(100):
                case()
            assert resident() - before < 30 * 2**20, case.__name__
    """)


def test_calls_leak_no_references(leaf):
    x, shape, number = leaf([1, 2]) * 1, [2, 1], 12345.678
    watched = [x, shape, number, gs.float64]
    before = [sys.getrefcount(each) for each in watched]
    for _ in range(100):
        x.add_(number).reshape(shape).astype(gs.float64).tolist()
        gs.concat([x, x]).split(2)
        x[0] = number
        with pytest.raises(TypeError):
            x.sum(number)
    gc.collect()
    assert [sys.getrefcount(each) for each in watched] == before


def test_the_collector_frees_a_tensor_that_refers_to_itself():
    x = gs.ones([1]) * 2
    x.itself = x
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None


def test_a_graph_outlives_the_tensors_that_made_it(leaf):
    x = leaf([1, 2])
    y = (x * leaf([3, 4]))[::-1]
    gc.collect()
    y.backward()
    assert x.grad.tolist() == [3, 4]


RESIDENT_MIB = """
        import resource

        def resident():
            with open("/proc/self/statm") as status:
                return int(status.read().split()[1]) * resource.getpagesize() / 2**20
"""


@pytest.mark.unsanitized("it measures resident memory")
def test_a_few_small_tensors_do_not_pin_the_memory_of_many(run_python):
    # All eight sizes together would be 400 MiB.
    run_python(f"""{RESIDENT_MIB}
        before, kept = resident(), []
        for size in (300, 500, 700, 1000, 1400, 2000, 2800, 3900):
            kept += [gs.full([size], i) for i in range(13_000_000 // size)][::100]
        assert resident() - before < 130
        assert all((each == each[0]).all() and each[0] % 100 == 0 for each in kept)
    """)


@pytest.mark.parametrize("use", ["pass", "view.stop_gradient"])
def test_the_memory_that_a_tensor_has_left_goes_with_its_last_view(use, run_python):
    run_python(f"""
        import weakref, numpy as np

        array = np.ones(4)
        x, reference = gs.from_numpy(array), weakref.ref(array)
        view, other = x[:1], x[1:]
        x.set_tensor(gs.zeros([1]))
        {use}
        del array, view
        assert reference() is not None and other.add_(1).tolist() == [2, 2, 2]
        del other
        assert reference() is None
    """)


@pytest.mark.cpu_only("it limits the host's memory")
@pytest.mark.unsanitized("it limits the address space")
@pytest.mark.parametrize("first", [20, 70])
def test_small_tensors_do_not_pin_the_addresses_of_growing_temporaries(first, run_python):
    run_python(f"""
        import resource

        gs.set_num_threads(1)
        gs.ones([1]).sum()
        with open("/proc/self/statm") as status:
            limit = int(status.read().split()[0]) * resource.getpagesize() + 400 * 2**20
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        kept = []
        for step in range(60):
            temporary = gs.empty([({first} + 2 * step) * 2**18 - 10_000])
            kept.append(gs.full([5000], step))
            del temporary
        assert all((each == step).all() for step, each in enumerate(kept))
    """)
