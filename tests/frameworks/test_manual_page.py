"""The examples of the README and of docs/frameworks.md print what they show."""

import doctest
import importlib.util
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_readme_shows_one_entry_in_gradsmith_and_in_pytorch(tmp_path, monkeypatch, capsys):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    first_screen = readme.partition("```sh")[0]
    (_, registry), *scripts = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", first_screen)
    monkeypatch.chdir(tmp_path)
    Path("my_ops.yaml").write_text(registry)
    names = {}
    for _, code in scripts:
        exec(code, names)
        shown, printed = code.rpartition("# ")[2], capsys.readouterr().out
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
    assert type(names["gate"]) is names["torch"].Tensor


def test_the_page(tmp_path, monkeypatch):
    spec = importlib.util.spec_from_file_location("m", ROOT / "tests/python/package/test_manual.py")
    spec.loader.exec_module(manual := importlib.util.module_from_spec(spec))
    manual.test_the_examples_of_a_page_hold("frameworks.md", tmp_path, monkeypatch)
