"""The settings of the process, and the environment variables."""

import os

import pytest

import gradsmith as gs


@pytest.mark.parametrize(("setting", "count"), [("3", 3), ("5,2", 5), ("", None), ("0", None)])
def test_omp_num_threads_sets_the_first_count(setting, count, run_python):
    result = run_python("print(gs.get_num_threads())", OMP_NUM_THREADS=setting, GRADSMITH_LOG="")
    assert int(result.stdout) == (count or len(os.sched_getaffinity(0)))
    assert ("OMP_NUM_THREADS" in result.stderr) == (setting == "0")


@pytest.mark.parametrize("count", [1, 3])
def test_no_more_threads_start_than_were_asked_for(count, run_python):
    code = """
        import os
        x = gs.ones([500, 500])
        (x @ x).exp()
        print(len(os.listdir("/proc/self/task")))
    """
    assert int(run_python(code, OMP_NUM_THREADS=str(count)).stdout) == count


def test_the_thread_count_can_be_set_to_a_positive_int():
    gs.set_num_threads(5)
    for count, error in [(0, ValueError), (10**6, ValueError), (1.5, TypeError)]:
        with pytest.raises(error, match="count"):
            gs.set_num_threads(count)
    assert gs.get_num_threads() == 5


@pytest.mark.parametrize("isa", ["", *gs.get_available_cpu_isas()])
def test_gradsmith_isa_chooses_the_kernels(isa, run_python):
    result = run_python("print(gs.get_cpu_isa(), gs.ones([99]).sum().item())", GRADSMITH_ISA=isa)
    assert result.stdout.split() == [isa or gs.get_available_cpu_isas()[-1], "99.0"]


def test_an_unknown_isa_raises_and_lists_the_known_ones(run_python):
    code = """
        for _ in range(2):
            try:
                gs.ones([3]).exp()
            except RuntimeError as error:
                print(error)
    """
    lines = run_python(code, GRADSMITH_ISA="abacus").stdout.splitlines()
    assert len(lines) == 2 and all("abacus" in line and "baseline" in line for line in lines)


def test_the_log_is_quiet_by_default(run_python):
    assert run_python("gs.ones([2]).exp()", GRADSMITH_LOG="", OMP_NUM_THREADS="").stderr == ""


def test_the_debug_log_traces_ops_and_changes_no_result(run_python):
    code = """x = gs.to_tensor([-1.0, 2.0], stop_gradient=False); h = x * 3
assert h.relu_() is h and h.inplace_version == 1
h = h * 1; h[1:] *= 2
gs.concat(h.split(2)).sum().backward()
assert x.grad.tolist() == [0, 6]
gs.optimizer.Adam(1.0, parameters=[x]).step()
assert gs.allclose(x, gs.to_tensor([-1.0, 1.0]))
"""
    lines = run_python(code, GRADSMITH_LOG="debug").stderr.splitlines()
    (line,) = [line for line in lines if " relu_(" in line]
    assert "float32" in line and line.endswith("<string>:3")


def test_an_unknown_log_level_is_a_warning(run_python):
    assert "GRADSMITH_LOG=loud" in run_python("", GRADSMITH_LOG="loud").stderr


def test_a_seed_gives_the_same_numbers_in_another_process(run_python):
    gs.seed(-5)
    result = run_python("gs.seed(-5); print(gs.randn([3]).tolist())")
    assert result.stdout.strip() == str(gs.randn([3]).tolist())


def test_numpy_is_imported_only_when_needed(run_python):
    run_python("""
        import sys
        gs.nn.Linear(2, 2)(gs.to_tensor([1.0, 2.0])).sum().backward()
        assert "numpy" not in sys.modules
        assert gs.ones([1], "bfloat16").numpy().dtype.name == "bfloat16"
    """)
