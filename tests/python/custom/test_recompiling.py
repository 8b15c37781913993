"""What an edit compiles again. The tests edit one project, and share its first build."""

import os
import re
import shutil
from pathlib import Path

import pytest

import gradsmith as gs

pytestmark = pytest.mark.cpu_only("the cache is the same for every device")

ENTRIES = {
    "triple": "- {op: triple, args: (Tensor x), elementwise: x * 3, inplace: x}",
    "twin": "- op: twin\n  args: (Tensor x)\n  elementwise: x * 3",
    "inliner": "- {op: inliner, args: (Tensor x), elementwise: triple(x) + 1}",
    "caller": "- {op: caller, args: (Tensor x), composite: triple(x) + native(x)}",
    "native": "- {op: native, args: (Tensor x), infer: same_as(x), kernel: fill, backward: none}",
}
SOURCE = """
#include <gradsmith/kernel.h>
namespace user::cpu::kernels {
void fill(const Array&, const Array& out) { *out.data<float>() = 100; }
}
"""
# It notes the hand-written source that it is given, or the generated files that a batch includes.
COMPILER = """#!/bin/sh
for word; do
  case $word in
    ../source_*) echo source ;;
    ../code/table_*) ;;
    ../code/*) cut -d '"' -f 2 "$word" | (cd ../code && xargs cat) ;;
  esac
done >>"$0.log"
exec c++ "$@"
"""
VALUES = {"triple": 3, "twin": 3, "inliner": 4, "caller": 103, "native": 100}


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.compiler = folder / "compiler"
        self.compiler.write_text(COMPILER)
        self.compiler.chmod(0o755)

    def load(self, entries, source=SOURCE):
        """Gives the ops, and the names of those that were compiled for this load."""
        (log := self.folder / "compiler.log").write_text("")
        (self.folder / "ops.yaml").write_text("\n".join(entries))
        (self.folder / "fill.cpp").write_text(source)
        sources = [self.folder / "fill.cpp"] if source else []
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CXX", str(self.compiler))
            ops = gs.load_ops(self.folder / "ops.yaml", sources, gpu=False)
        found = re.findall(r"^source$|(?<=\bop_)[a-z]+(?=_[0-9a-f]{16})", log.read_text(), re.M)
        return ops, set(found)


def values(ops):
    return {name: getattr(ops, name)(gs.ones([])).item() for name in ops.__all__ if name[-1] != "_"}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    project.first, compiled = project.load(ENTRIES.values())
    assert (values(project.first), compiled) == (VALUES, {*ENTRIES, "source"})
    return project


def test_an_edit_compiles_the_op_and_those_that_inline_it(project, leaf):
    edited = {**ENTRIES, "triple": ENTRIES["triple"].replace("3", "5")}
    ops, compiled = project.load(edited.values())
    assert compiled == {"triple", "inliner"}
    assert values(ops) == {**VALUES, "triple": 5, "inliner": 6, "caller": 105}
    assert ops.triple_(gs.ones([])).item() == 5
    x = leaf(1.0)
    assert [gs.grad(f(x), x)[0].item() for f in (ops.triple, ops.twin, ops.inliner)] == [5, 3, 5]
    assert values(project.first) == VALUES


def test_comments_and_another_order_compile_nothing(project):
    entries = [f"# A comment.\n{entry}\n\n  # Another." for entry in reversed(ENTRIES.values())]
    ops, compiled = project.load(entries)
    assert ops is not project.first and (values(ops), compiled) == (VALUES, set())


def test_a_new_op_is_compiled_alone(project):
    new = "- {op: added, args: (Tensor x), composite: twin(x) + inliner(x)}"
    ops, compiled = project.load([new, *ENTRIES.values()])
    assert (values(ops), compiled) == ({**VALUES, "added": 7}, {"added"})


def test_removed_ops_leave_no_trace_though_they_share_objects_with_the_rest(project):
    ops, compiled = project.load([ENTRIES["twin"]], source="")
    assert (values(ops), compiled) == ({"twin": 3}, set())
    assert [each["name"] for each in gs._C._op_table(ops.__origin__.label)] == ["twin"]


def test_an_edited_source_is_compiled_alone_and_each_version_keeps_its_kernel(project):
    ops, compiled = project.load(ENTRIES.values(), SOURCE.replace("100", "200"))
    assert (values(ops), compiled) == ({**VALUES, "caller": 203, "native": 200}, {"source"})
    assert values(project.load([*ENTRIES.values(), "# Again."])[0]) == VALUES
    assert values(ops)["native"] == 200


def test_a_damaged_object_is_compiled_again(project, cache, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADSMITH_CACHE_DIR", str(tmp_path))
    objects = shutil.copytree(cache / "gradsmith-objects", tmp_path / "gradsmith-objects")
    for file in objects.glob("*.o"):
        if b"source_0.cpp" in (data := file.read_bytes()) or b"fill.cpp" in data:
            file.write_bytes(data[:-100])
    ops, compiled = project.load([*ENTRIES.values(), "# Damaged."])
    assert (values(ops), compiled) == (VALUES, {"source"})


def test_a_build_prunes_all_but_its_own_entry_to_a_size_of_zero(
    project, cache, tmp_path, monkeypatch
):
    copy = Path(shutil.copytree(cache, tmp_path / "cache"))
    monkeypatch.setenv("GRADSMITH_CACHE_DIR", str(copy))
    monkeypatch.setenv("GRADSMITH_CACHE_SIZE", "0")
    ops, _ = project.load([*ENTRIES.values(), "# Pruned."])
    assert [each.name for each in copy.glob("user_*") if each.is_dir()] == [ops.__origin__.label]
    assert os.listdir(copy / "gradsmith-objects") == []
    assert values(ops) == VALUES


def test_a_header_that_a_flag_includes_in_the_generated_code_is_watched(write, monkeypatch):
    path = write("f.yaml", "- {op: f, args: (Tensor x), composite: x + x}")
    monkeypatch.setenv("CXXFLAGS", f"-include {write('forced.h', '')}")
    assert values(gs.load_ops(path, gpu=False)) == {"f": 2}
    write("forced.h", "#include <it_was_read_again>")
    with pytest.raises(RuntimeError, match="it_was_read_again"):
        gs.load_ops(path, gpu=False)
