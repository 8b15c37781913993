"""docs/registry.md says what the generator does."""

import re
from pathlib import Path

import pytest

from codegen.front.keys import KEYS
from codegen.ir.language import BUILTINS

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/registry.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"^```yaml\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def test_every_example_passes_the_generator(generate):
    names = re.findall(r"^- op: (\w+)", PAGE, re.MULTILINE)
    (signature,) = re.findall(r"`(void .*?)`", PAGE)
    kernels = "".join(path.read_text("utf-8") for path in ROOT.glob("kernels/*/*.cpp"))
    assert signature in kernels
    cpp = f"namespace user::cpu::kernels {{\n{signature};\n}}\n"
    code = generate("\n".join(EXAMPLES), cpp=cpp)["ops_0.cpp"]
    assert names
    assert set(re.findall(r'\.name = "(\w+)",\n    \.registry', code)) >= set(names)


def test_the_examples_of_named_axes_pass_the_generator(generate):
    page = (ROOT / "docs/named-axes.md").read_text(encoding="utf-8")
    code = generate("\n".join(re.findall(r"^```yaml\n(.*?)^```", page, re.MULTILINE | re.DOTALL)))
    assert code["cpu_0.cpp"].count("::Forward>") == len(re.findall(r"^- op: ", page, re.MULTILINE))


def test_the_errors_shown_are_real(errors):
    first = EXAMPLES[0].replace("sin(", "sine(") + "  inplce: x\n"
    shown = re.findall(r"^ops\.yaml:(.*)", PAGE, re.MULTILINE)
    assert errors(("\n" * 11 + first).encode()) == shown


@pytest.mark.parametrize("word", [*(f"`{key}`" for key in KEYS), *(f"`{n}(" for n in BUILTINS)])
def test_each_key_and_built_in_has_a_row(word):
    assert any(word in row.split("|")[1] for row in PAGE.split("\n") if row.startswith("|"))
