"""A save that does not finish leaves the old file whole."""

import enum
import os
import stat

import numpy as np
import pytest

import gradsmith as gs
from gradsmith._files import atomic, visitor


@pytest.fixture(params=["old.gs", "old.pdparams"])
def path(request, tmp_path):
    gs.save({"x": gs.to_tensor([1, 2])}, tmp_path / request.param)
    return tmp_path / request.param


def assert_untouched(path):
    assert gs.load(path)["x"].tolist() == [1, 2]
    assert os.listdir(path.parent) == [path.name]


def nested(depth):
    obj = 0
    for _ in range(depth):
        obj = [obj]
    return obj


def loop():
    (items := []).append(items)
    return items


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: print, TypeError, r"obj\['last'\] is of type builtin_function"),
        (lambda: [0, gs.nn.ReLU()], TypeError, r"obj\['last'\]\[1\].*save its state_dict"),
        (lambda: enum.IntEnum("Mode", "A").A, TypeError, "of type Mode"),
        (lambda: np.array([1j]), TypeError, "complex128"),
        (lambda: np.array([None]), TypeError, "dtype object"),
        (lambda: np.ma.masked_array([1], [True]), TypeError, "MaskedArray"),
        (lambda: {(gs.ones([1]),): 1}, TypeError, "cannot be a key"),
        (lambda: {gs.ones([1])}, TypeError, "in a set"),
        (loop, ValueError, "contains itself"),
        (lambda: nested(100), ValueError, "more than 100 deep"),
        (lambda: [0] * visitor.MAX_VALUES, ValueError, "more than 5000000 values"),
    ],
)
def test_a_value_that_cannot_be_stored(path, make, error, text):
    obj = {"x": gs.zeros([5]), "last": make()}
    for target in (path, path.parent / "new" / "folder" / path.name):
        with pytest.raises(error, match=text):
            gs.save(obj, target)
    assert_untouched(path)


def test_the_deepest_nesting_that_is_saved_also_loads(path):
    gs.save(nested(100), path)
    assert gs.load(path) == nested(100)


@pytest.mark.cpu_only("the limit would apply to the driver's own files")
@pytest.mark.parametrize("unnamed", [True, False])
def test_a_full_disk(path, run_python, unnamed):
    run_python(f"""
        import errno, os, resource
        if not {unnamed}:
            del os.O_TMPFILE
        for limit in (5_000_000, 4096, 100, 0):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
            try:
                gs.save({{"x": gs.zeros([1_250_000])}}, {str(path)!r})
            except OSError as error:
                assert (error.errno, error.filename) == (errno.EFBIG, {str(path)!r}), error
            else:
                raise SystemExit("it was saved")
    """)
    assert_untouched(path)


@pytest.mark.cpu_only("it forks")
def test_a_process_killed_at_each_step(path, run_python):
    """Each child is killed before one more of the calls that touch a file."""
    result = run_python(f"""
        import itertools, os, signal, sys
        path, new = {str(path)!r}, {{"x": gs.arange(600_000), "y": gs.ones([3])}}
        steps = {{"open", "fchmod", "write", "seek", "flush", "fsync", "link", "replace", "close"}}
        for survived in itertools.count():
            if (child := os.fork()) == 0:
                calls = itertools.count()
                def watch(frame, event, function):
                    if event == "c_call" and function.__name__ in steps and next(calls) == survived:
                        os.kill(os.getpid(), signal.SIGKILL)
                sys.setprofile(watch)
                gs.save(new, path)
                os._exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            x = gs.load(path)["x"]
            print("old" if x.tolist() == [1, 2] else "new" if gs.equal_all(x, new["x"]) else "bad")
            if status != -signal.SIGKILL:
                sys.exit(status)
    """)
    seen = result.stdout.split()
    assert seen == ["old"] * seen.count("old") + ["new"] * seen.count("new")
    assert seen.count("old") >= 10 and seen.count("new") >= 3


def test_the_file_is_synced_before_its_rename_and_the_folder_after(path, monkeypatch):
    events, sync, replace = [], os.fsync, os.replace

    def noting_sync(descriptor):
        status = os.fstat(descriptor)
        events.append("folder" if stat.S_ISDIR(status.st_mode) else status.st_size)
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", noting_sync)
    monkeypatch.setattr(os, "replace", lambda *paths: (events.append("rename"), replace(*paths)))
    gs.save([1], path)
    assert events == [path.stat().st_size, "rename", "folder"]


def test_an_interrupt_leaves_nothing_behind(path):
    with pytest.raises(KeyboardInterrupt), atomic.atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert_untouched(path)


def test_folders_are_made_links_followed_and_permissions_kept(path):
    gs.save([1], deep := path.parent / "a" / "b" / ("n" * 250))
    assert gs.load(deep) == [1]
    (reference := path.parent / "reference").touch()
    assert deep.stat().st_mode == reference.stat().st_mode
    path.chmod(0o600)
    (link := path.parent / "latest").symlink_to(path.name)
    gs.save([2], link)
    assert link.is_symlink() and gs.load(path) == [2]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
