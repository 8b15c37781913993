"""The cache of compiled ops: its key, and other processes."""

import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

import gradsmith as gs
from gradsmith._extension.cache import key_of
from gradsmith._extension.project import Project
from gradsmith._extension.toolchain import Toolchain

pytestmark = pytest.mark.cpu_only("the cache is the same for every device")

ENTRY = "- op: f\n  args: (Tensor x)\n  elementwise: x * {}\n"
# It prints the op's result, and how many processes the load has started.
LOAD = """
import sys
import gradsmith as gs
started = []
events = ("subprocess.Popen", "os.fork", "os.exec", "os.posix_spawn", "os.system")
sys.addaudithook(lambda event, args: event in events and started.append(event))
print(gs.load_ops(sys.argv[1], gpu=False).f(gs.ones([])).item(), len(started))
"""


def start(path, cache, **options):
    environment = {**os.environ, "GRADSMITH_CACHE_DIR": str(cache)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-c", LOAD, path]
    return subprocess.Popen(command, env=environment, text=True, **pipes, **options)


def finish(process):
    output, errors = process.communicate(timeout=300)  # Only so that a deadlock ends.
    assert process.returncode == 0, errors
    value, started = output.split()
    return float(value), int(started)


def test_of_three_processes_one_builds_after_another_was_killed_at_it(write, tmp_path):
    path = write("a földer; $(touch escaped)/my 'ops' 日本.yaml", ENTRY.format(3))
    cache = tmp_path / "my cache: é $HOME"
    with start(path, cache, start_new_session=True) as victim:
        while not any(cache.glob("*.partial-*")):
            assert victim.poll() is None
            time.sleep(0.01)
        os.killpg(victim.pid, signal.SIGKILL)
    results = list(map(finish, [start(path, cache, cwd=tmp_path) for _ in range(3)]))
    assert [value for value, _ in results] == [3, 3, 3]
    assert sorted(started > 0 for _, started in results) == [False, False, True]
    assert sorted(each.suffix for each in cache.glob("user_*")) == ["", ".lock"]
    assert not list(tmp_path.rglob("escaped"))

    # The key is the content, and not the path or the time.
    moved = shutil.copy(path, tmp_path / "moved.yaml")
    (binary,) = cache.glob("*/*.so")
    os.utime(binary.parent, (0, 0))
    assert finish(start(moved, cache)) == (3, 0)
    assert binary.parent.stat().st_mtime > 0  # Pruning will see that it is in use.

    binary.write_bytes(binary.read_bytes()[:1000])
    value, started = finish(start(path, cache))
    assert value == 3 and started > 0


def test_an_edited_file_reloads_and_old_graphs_keep_working(write, leaf):
    x = leaf(1.0)
    old = gs.load_ops(write("edited.yaml", ENTRY.format(3)))
    y = old.f(x)
    new = gs.load_ops(write("edited.yaml", ENTRY.format(5)))
    assert (old.f(x).item(), new.f(x).item()) == (3, 5)
    assert gs.grad(new.f(y), x)[0].item() == 15
    assert gs.load_ops(write("edited.yaml", ENTRY.format(3))) is old


def test_a_cache_that_cannot_be_written_warns_and_still_loads(write, monkeypatch, tmp_path):
    # Permissions do not bind root, but nobody can make a folder in a file.
    folder = tmp_path / "read-only"
    folder.mkdir(0o555)
    folder = write("file", "") / "cache" if os.geteuid() == 0 else folder
    monkeypatch.setenv("GRADSMITH_CACHE_DIR", str(folder))
    with pytest.warns(RuntimeWarning, match="cannot write to the cache.*set GRADSMITH_CACHE_DIR"):
        ops = gs.load_ops(write("uncached.yaml", ENTRY.format(7)))
    assert ops.f(gs.ones([])).item() == 7


KERNEL = """
    #include <gradsmith/kernel.h>
    #include <factor.h>
    #define BESIDE "../offset.h"
    #include BESIDE
    extern "C" int linked();
    namespace user::cpu::kernels {
    void f(const Array&, const Array& out) { *out.data<float>() = kFactor + kOffset + linked(); }
    }
"""


def test_a_change_to_any_file_that_the_build_read_builds_again(write, monkeypatch, tmp_path, cache):
    entry = "- {op: f, args: (Tensor x), infer: same_as(x), kernel: f, backward: none}"
    path, source = write("project/f.yaml", entry), write("project/src/f.cpp", KERNEL)
    write("project/offset.h", "constexpr int kOffset = 10;")
    header = write("my $headers #1/factor.h", "constexpr int kFactor = 2;")
    code = write("linked.cpp", 'extern "C" int linked() { return 100; }')
    subprocess.run(["c++", "-fPIC", "-c", code, "-o", tmp_path / "linked.o"], check=True)
    monkeypatch.setenv("CPATH", f"{tmp_path / 'first'}:{header.parent}")
    monkeypatch.setenv("LDFLAGS", str(tmp_path / "linked.o"))

    old = gs.load_ops(path, source, gpu=False)
    header.write_text("constexpr int kFactor = 3;")
    new = gs.load_ops(path, source, gpu=False)
    assert (old.f(gs.ones([])).item(), new.f(gs.ones([])).item()) == (112, 113)
    header.write_text("constexpr int kFactor = 2;")
    assert gs.load_ops(path, source, gpu=False) is old

    # The key is the content, wherever the project lies.
    moved, entries = shutil.copytree(path.parent, tmp_path / "moved"), set(cache.iterdir())
    arguments = (moved / "f.yaml").rename(moved / "g.yaml"), moved / "src/f.cpp"
    assert gs.load_ops(*arguments, gpu=False).f(gs.ones([])).item() == 112
    assert set(cache.iterdir()) == entries

    # Each of these asks for a build, which a missing ninja ends at once.
    monkeypatch.setattr("gradsmith._extension.commands._ninja", lambda: "false")
    for name in ("moved/offset.h", "linked.o", "first/factor.h"):
        before = (tmp_path / name).read_bytes() if (tmp_path / name).exists() else None
        file = write(name, "changed")
        with pytest.raises(RuntimeError, match="cannot set up a build"):
            gs.load_ops(*arguments, gpu=False)
        file.unlink() if before is None else file.write_bytes(before)
        assert gs.load_ops(*arguments, gpu=False).f(gs.ones([])).item() == 112


def test_the_key_changes_with_all_that_decides_the_binary(write, monkeypatch):
    path, source = write("f.yaml", ENTRY.format(3)), write("f.cpp", '#include "in/f.h"')
    write("in/f.h", '#include "g.h"')
    write("in/g.h", '#include "beside.h"')
    write("beside.h", "1")
    compiler = write("compiler", "#!/bin/sh\n")
    compiler.chmod(0o755)
    keys = []

    def note(**changes):
        toolchain = replace(Toolchain.find(gpu=False), **changes)
        keys.append(key_of(Project.of(path, source), toolchain))

    note()
    note(instruction_sets=("another",))
    for name, text in (("f.yaml", ENTRY.format(4)), ("beside.h", "2"), ("f.cpp", "")):
        write(name, text)
        note()
    for name, value in (
        *(("CXXFLAGS", "-DX"), ("CPATH", "/a"), ("CPLUS_INCLUDE_PATH", "/a")),
        *(("LIBRARY_PATH", "/a"), ("CPPFLAGS", f"@{write('flags.txt', '-DY=1')}")),
        *(("CXX", compiler), ("CXX", f"{compiler} -O1")),
    ):
        monkeypatch.setenv(name, str(value))
        note()
    write("flags.txt", "-DY=2")
    note()
    write("compiler", "#!/bin/sh\n# Upgraded.\n")
    note()
    monkeypatch.setitem(gs._extension.installation.interface(), "version", "0")
    note()
    assert len(set(keys)) == len(keys)
