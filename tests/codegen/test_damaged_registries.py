"""However a registry is damaged, the generator gives output or diagnostics, and nothing else."""

import ast
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from codegen.diagnostics import RegistryError

TOKEN = re.compile(r"\w+|\s+|.")
STRAYS = (
    *"\t\n\r\0\x85\u2028\ufeffé'\"\\#&*!|>%@`?~=^,:-()[]{}",
    *("None", "none", "True", "grad", "out", "builtin", "inf", "nan", "0", "-1", "1e999", "9" * 30),
    *("Tensor", "Tensor?", "Tensor[]", "int[]", "Scalar", "str", "bool", "all", " if ", " is "),
    *("&a ", "*a", "---\n", "\n- ", "\n  inplace: x", "\n  backward: none", "\n  dtypes: all"),
)


@pytest.fixture(scope="module")
def entries(root):
    files = ("ops.yaml", "tests/codegen/plausible.yaml")
    text = "".join((root / name).read_text(encoding="utf-8") for name in files)
    found = re.findall(r"^- op:.*\n(?: .*\n)+", text, re.MULTILINE)
    # Only the library may have builtins, so these would never get past the front end.
    return [entry for entry in found if "elementwise: builtin" not in entry]


def damaged(text, random):
    tokens = TOKEN.findall(text)
    for _ in range(random.randint(1, 3)):
        words = [at for at, token in enumerate(tokens) if token.isalnum()]
        at = random.randrange(len(tokens))
        match random.randrange(4):
            case 0:
                tokens[at] = ""
            case 1:
                tokens.insert(at, random.choice(STRAYS))
            case 2:
                tokens[random.choice(words)] = random.choice(STRAYS)
            case 3:
                tokens[random.choice(words)] = tokens[random.choice(words)]
    return "".join(tokens)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=300,
    suppress_health_check=[HealthCheck.too_slow],
)
@given(random=st.randoms(use_true_random=True))
def test_a_damaged_registry_gives_output_or_diagnostics(generate, entries, random):
    text = damaged("".join(random.sample(entries, 2)), random)
    try:
        files = generate(text.encode())
    except RegistryError as error:
        for line in str(error).splitlines():
            place = re.fullmatch(r".*user\.yaml:(\d+):[1-9]\d*: error: .+", line)
            assert place, text
            assert 1 <= int(place[1]) <= len(re.split("[\r\n]", text)), text
    else:
        for name in ("test_ops.py", "_op_stubs.pyi", "_top.py"):
            assert compile(ast.parse(files[name]), name, "exec"), text
