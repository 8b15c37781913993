"""The files of programs: interrupted saves, damage, and those of format version 1."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gradsmith as gs
from gradsmith import nn, static
from gradsmith.static import InputSpec

VERSION_1 = Path(__file__).parent / "version_1"
RUNNER = Path(__file__).parents[3] / "build/tests/cpp/run_saved"
# A program holds only outermost calls. So of version 1's private ops, it can name only these, which
# Python and the runtime called. The others ran only inside ops, and may have become helpers
# or gained arguments.
STORED_PRIVATE_OPS = {
    *("_adagrad_", "_adam_", "_amsgrad_", "_momentum_", "_rmsprop_", "_sgd_"),
    *("_gaussian", "_gru_gates", "_lstm_gates", "_require", "_sum_to"),
    *("_index", "_put_", "_reverse_axes", "_strided", "_take"),
}


@pytest.fixture
def prefix(tmp_path):
    """A saved program that gives 3 for 1."""
    weight = gs.full([1], 2.0)
    gs.jit.save(lambda x: x * weight + 1, tmp_path / "model", [InputSpec([None])])
    return tmp_path / "model"


def result_of(prefix):
    return gs.jit.load(prefix)(gs.ones([1])).item()


@pytest.mark.cpu_only("it forks")
def test_a_kill_at_any_step_leaves_one_program_with_its_own_parameters(prefix, run_python):
    """A mix of the two would give 7 + 1 or 2 - 3."""
    result = run_python(f"""
        import os, signal, sys

        def save(shift, factor, steps):
            weight = gs.full([1], factor)
            left = [steps]

            def count(frame, event, function):
                if event == "c_return" and "_files" in frame.f_code.co_filename:
                    left[0] -= getattr(function, "__module__", "") in ("posix", "io", "_io", None)
                    if left[0] == 0:
                        os.kill(os.getpid(), signal.SIGKILL)

            if (child := os.fork()) == 0:
                sys.setprofile(count)
                gs.jit.save(lambda x: x * weight + shift, {str(prefix)!r}, [gs.ones([1])])
                os._exit(0)
            return os.waitpid(child, 0)[1] == 0

        def result():
            return gs.jit.load({str(prefix)!r})(gs.ones([1])).item()

        result()
        # Or each child would import what a recording needs.
        gs.jit.to_static(gs.sin, [gs.ones([1])]).main_program
        for steps in range(1, 1000):
            ended = save(-3, 7.0, steps)
            print(before := result())
            # The next save starts from what this one left, and may be killed too.
            save(10, 10.0, steps // 2 + 1)
            assert result() in (before, 20)
            assert save(1, 2.0, -1) and result() == 3
            if ended:
                break
    """)
    results = [float(each) for each in result.stdout.split()]
    assert results == sorted(results) and set(results) == {3, 4} and results.count(4) > 3
    assert not [name for name in os.listdir(prefix.parent) if name.endswith(".new")]


@pytest.mark.cpu_only("the limit would apply to the driver's own files")
def test_a_full_disk_leaves_the_old_program(prefix, run_python):
    run_python(f"""
        import resource

        weight = gs.zeros([50_000])
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        # The first fills the disk with its parameters, and the second with its program.
        for function in (lambda x: x * weight, lambda x: x * gs.to_tensor([0.0] * 50_000)):
            try:
                gs.jit.save(function, {str(prefix)!r}, [gs.ones([1])])
            except OSError as error:
                assert "model." in str(error)
            else:
                raise AssertionError
    """)
    assert result_of(prefix) == 3
    assert sorted(os.listdir(prefix.parent)) == ["model.json", "model.safetensors"]


@pytest.mark.parametrize("suffix", [".json", ".safetensors"])
def test_any_flipped_bit_and_any_cut_is_an_error_that_names_the_file(prefix, suffix):
    path = prefix.with_suffix(suffix)
    good = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for position in range(len(good)):
            for bit in range(8):
                os.pwrite(file.fileno(), bytes([good[position] ^ 1 << bit]), position)
                with pytest.raises(ValueError, match=path.name):
                    gs.jit.load(prefix)
            os.pwrite(file.fileno(), good[position : position + 1], position)
        assert result_of(prefix) == 3
        for size in reversed(range(len(good))):
            file.truncate(size)
            with pytest.raises(ValueError, match=path.name):
                gs.jit.load(prefix)


def test_files_that_do_not_belong_together_or_are_newer_or_missing(prefix, tmp_path):
    gs.jit.save(nn.Linear(1, 1), tmp_path / "other", [InputSpec([1])])
    shutil.copy(prefix.with_suffix(".safetensors"), tmp_path / "other.safetensors")
    with pytest.raises(ValueError, match=r"other\.safetensors is not the file that was saved with"):
        gs.jit.load(tmp_path / "other")
    static.save(static.Program(), tmp_path / "other")
    with pytest.raises(ValueError, match=r"written by static\.save"):
        gs.jit.load(tmp_path / "other")
    path = prefix.with_suffix(".json")
    assert json.loads(path.read_text())["gradsmith_format"] == 1
    path.write_text(path.read_text().replace('"gradsmith_format": 1', '"gradsmith_format": 12'))
    with pytest.raises(ValueError, match=r"model\.json: it has format version 12.*upgrade"):
        gs.jit.load(prefix)
    with pytest.raises(FileNotFoundError, match=r"absent\.json"):
        gs.jit.load(tmp_path / "absent")
    with pytest.raises(ValueError, match="must end in a prefix"):
        gs.jit.save(nn.Linear(1, 1), f"{tmp_path}/", [InputSpec([1])])


def test_a_save_follows_links_and_keeps_permissions(prefix, tmp_path):
    (links := tmp_path / "links").mkdir()
    for suffix in (".json", ".safetensors"):
        prefix.with_suffix(suffix).chmod(0o600)
        (links / f"latest{suffix}").symlink_to(prefix.with_suffix(suffix))
    for path, shift in ((links / "latest", 7), (prefix, 8)):
        gs.jit.save(gs.ones([1]).scale(shift).add, path, [InputSpec([1])])
        assert result_of(prefix) == result_of(links / "latest") == 1 + shift
        assert [(x.is_symlink(), x.stat().st_mode & 0o777) for x in links.iterdir()] == [
            (True, 0o600)
        ] * 2


def test_a_killed_save_through_a_link_is_found_under_both_names(prefix, tmp_path):
    for suffix in (".json", ".safetensors"):
        (tmp_path / f"latest{suffix}").symlink_to(prefix.with_suffix(suffix))
    prefix.with_suffix(".safetensors").rename(prefix.with_suffix(".safetensors.new"))
    prefix.with_suffix(".safetensors").write_bytes(b"older")
    assert result_of(prefix) == result_of(tmp_path / "latest") == 3


def test_the_json_names_no_folder_of_its_author(tmp_path):
    class Seeding(nn.Layer):
        def forward(self, x):
            return gs.seed(1) if self.training else x + 1

    gs.jit.save(Seeding().eval(), tmp_path / "m", [InputSpec([1])])
    with static.program_guard(main := static.Program()):
        static.data("x", [1]) + 1
    text = (tmp_path / "m.json").read_text()
    assert text.count("test_stored_programs.py:") == 2
    assert "/" not in text + main.to_json()
    # One that has them loses them when it is saved again.
    content = gs._C._unseal_json(text).replace("test_stored", "/home/an author/test_stored")
    (tmp_path / "m.json").write_text(gs._C._seal_json(content))
    gs.jit.save(gs.jit.load(tmp_path / "m"), tmp_path / "again")
    assert "/" not in (tmp_path / "again.json").read_text()


def places_in(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places_in(value[key], (*path, key))


ODD = st.sampled_from([None, True, -1, -2, 0, 1, 3, 2**63, 0.5, "", "relu_", [], {}, [None], [[1]]])
ODD |= st.integers(0, 30).map(lambda slot: {"slot": slot})


@given(st.data())
def test_a_program_that_was_written_wrongly_raises_or_runs(tmp_path_factory, data):
    content = json.loads((VERSION_1 / "layer.json").read_text())["content"]
    *path, last = data.draw(st.sampled_from(list(places_in(content))[1:]))
    holder = content
    for key in path:
        holder = holder[key]
    holder[last] = data.draw(ODD)
    prefix = tmp_path_factory.getbasetemp() / "wrong"
    prefix.with_suffix(".json").write_text(gs._C._seal_json(json.dumps(content)))
    shutil.copy(VERSION_1 / "layer.safetensors", prefix.with_suffix(".safetensors"))
    try:
        loaded = gs.jit.load(prefix)
    except ValueError as error:
        assert "wrong." in str(error)
        return
    for mode in (True, False):
        try:
            results = loaded.train(mode)(gs.ones([3, 2]))
        except (IndexError, RuntimeError, TypeError, ValueError, ZeroDivisionError) as error:
            assert str(error)
        else:
            repr(results)


@pytest.mark.parametrize("pattern", ["{}\0 more", "\ufeff{}"])
def test_json_that_only_a_lenient_parser_takes_is_refused_by_name(pattern, tmp_path):
    content = gs._C._unseal_json((VERSION_1 / "layer.json").read_text())
    (tmp_path / "odd.json").write_text(gs._C._seal_json(pattern.format(content)), encoding="utf-8")
    shutil.copy(VERSION_1 / "layer.safetensors", tmp_path / "odd.safetensors")
    with pytest.raises(ValueError, match=r"odd\.json"):
        gs.jit.load(tmp_path / "odd")


def test_a_text_that_is_nested_too_deeply_is_refused():
    with pytest.raises(ValueError, match="nested more than 128 deep"):
        static.Program.from_json(gs._C._seal_json("[" * 10**6 + "]" * 10**6))


X = np.float32([[1, -2], [3, 4], [-5, 6]])


def layer_by_hand(x):
    """What version_1/make.py saves, in evaluation."""
    h = x @ np.float32([[1, 2], [3, 4]]) / np.sqrt(np.float32(1 + 1e-5))
    h[:, 0] = np.maximum(h[:, 0], [0.5])
    return h[len(x) // 2 :].clip(max=20) / len(x)


def test_a_layer_of_version_1_opens():
    loaded = gs.jit.load(VERSION_1 / "layer")
    result, facts = loaded(X)
    np.testing.assert_allclose(result, layer_by_hand(X), 1e-6)
    assert facts == {"rows": 3, "kind": "first"} and loaded.calls.item() == 1
    assert loaded.low(X).dtype == "bfloat16" and loaded.tied is loaded.linear.weight
    assert loaded.linear.weight.name == "linear_0.w_0"
    loaded.train()(X)[0].backward()
    assert loaded.tied.grad is not None and loaded.norm._mean.any()
    with pytest.raises(RuntimeError, match=r"make\.py:\d+ depended on a size"):
        loaded(np.ones([9, 2], "float32"))


@pytest.mark.usefixtures("static_mode")
def test_a_static_program_of_version_1_opens():
    programs, executor = gs.load(VERSION_1 / "programs.safetensors"), static.Executor()
    executor.run(programs["startup"])
    assert executor.run(programs["main"], {"x": X}, ["loss"]) == X.sum()
    static.load(programs["main"], VERSION_1 / "static")
    # Each step of Adam, with a gradient that does not change, moves against it by the rate.
    (weight,) = executor.run(programs["main"], {"x": X}, ["w"])
    np.testing.assert_allclose(weight, [1.2, 0.8], 1e-5)


def name_read_for(stored_name):
    """The op that the reader finds. It says so when it refuses a call with too many arguments."""
    program = json.loads((VERSION_1 / "static.json").read_text())["content"]["program"]
    program["instructions"][0] = {"op": stored_name, "args": dict.fromkeys(map(str, range(99)))}
    with pytest.raises(ValueError, match="arguments, got 99") as refusal:
        gs._C._program_from_json(json.dumps(program))
    return str(refusal.value).split()[0]


def test_every_op_of_version_1_is_found_and_keeps_its_arguments():
    """A stored program names them. To change one, teach the reader to convert the old call."""
    now = {info["name"]: info["args"] for info in gs._C._op_table("gs")}
    for line in (VERSION_1 / "signatures.txt").read_text().splitlines():
        name, *arguments = line.split()
        is_inner = name.startswith("_") and name not in STORED_PRIVATE_OPS
        if is_inner and gs._C._current_op_name(name) not in now:
            continue
        current = name_read_for(name)
        assert current == name or name not in now
        found = [f"{key}:{kind}" for key, kind in now[current].items()]
        assert (found[: len(arguments)] if is_inner else found) == arguments, name


@pytest.mark.cpu_only("the example runs on the CPU")
@pytest.mark.skipif(not RUNNER.exists(), reason="`tools/dev test` builds the example")
def test_the_cpp_example_runs_a_saved_layer():
    def run(*arguments):
        return subprocess.run([RUNNER, *map(str, arguments)], capture_output=True, text=True)

    result, rows = run(VERSION_1 / "layer", *X.flat).stdout.splitlines()
    np.testing.assert_allclose(np.float32(result.split()), layer_by_hand(X).ravel(), 1e-5)
    assert rows.split() == ["3"] and "batch_norm(" in run(VERSION_1 / "layer").stdout
    for arguments, text in (
        ([VERSION_1 / "absent"], "absent.json"),
        ([VERSION_1 / "static"], "jit"),
    ):
        assert (failed := run(*arguments)).returncode == 1 and text in failed.stderr
    assert "python" not in subprocess.check_output(["ldd", RUNNER], text=True)


@pytest.mark.cpu_only("the example runs on the CPU")
@pytest.mark.skipif(not RUNNER.exists(), reason="`tools/dev test` builds the example")
def test_the_cpp_example_takes_the_case_for_no_grad(tmp_path):
    gs.jit.save(lambda x: x * (2 + gs.is_grad_enabled()), tmp_path / "m", [InputSpec([None])])
    assert float(subprocess.check_output([RUNNER, tmp_path / "m", "5"])) == 10
