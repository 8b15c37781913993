"""A user's C++ source may have a byte-order mark, any line ending, and bytes that are no UTF-8."""

import pytest

from gradsmith._extension.build import _copy_source
from gradsmith._extension.project import Project

LINES = [b'#include "first.h"', b"// caf\xe9", b'#include "second.h"', b""]


@pytest.fixture(params=[b"\n", b"\r\n", b"\r"])
def ending(request):
    return request.param


@pytest.fixture(params=[b"", b"\xef\xbb\xbf"], ids=["plain", "marked"])
def source(request, ending, tmp_path):
    path = tmp_path / "kernel.cpp"
    path.write_bytes(request.param + ending.join(LINES))
    return path


def test_the_compiler_gets_the_same_lines(source, tmp_path):
    _copy_source(source, copy := tmp_path / "source_0.cpp")
    directive, *lines = copy.read_bytes().split(b"\n")
    assert directive.startswith(b"#line 1 ") and lines == LINES


@pytest.mark.parametrize("header", ["first.h", "second.h"])
def test_each_included_header_is_part_of_the_digest(source, header, tmp_path):
    (registry := tmp_path / "ops.yaml").touch()
    project = Project.of(registry, source)
    before = project.digest()
    (tmp_path / header).write_text("int a;")
    assert project.digest() != before
