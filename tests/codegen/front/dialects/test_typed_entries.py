"""Signatures, keys and YAML as people type them, beside their clean twins."""

from math import pi

import pytest
import yaml

from codegen.diagnostics import Report
from codegen.front.dialects.items import translate_items
from codegen.front.reader import read_items

HEAD = "- op: f\n  args: (Tensor x, float a = 1)\n  elementwise: a * x\n"


def with_args(args):
    return f"- op: f\n  args: {args}\n  composite: x\n"


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("Tensor x, float a = 1", "Tensor x, float a = 1"),
        ("[Tensor x, int n]", "Tensor x, int n"),
        (
            "(const Tensor& x, const at::Tensor &y, paddle::Tensor const& z)",
            "Tensor x, Tensor y, Tensor z",
        ),
        (
            "(Tensor x, double a=1e-5f, int64_t n=10L, bool b=true)",
            "Tensor x, float a=1e-5, int n=10, bool b=True",
        ),
        (
            "(Tensor x, const std::vector<int64_t>& s = {1, 2}, IntArray t={})",
            "Tensor x, int[] s = [1, 2], int[] t = []",
        ),
        ('(Tensor x, const std::string& s = "a, {b}")', "Tensor x, str s = 'a, {b}'"),
        (
            "(Tensor x, const c10::optional<at::Tensor>& w = c10::nullopt)",
            "Tensor x, Tensor? w = None",
        ),
        (
            "(Tensor x, DataType d = DataType::FLOAT32, DataType e=DataType::UNDEFINED)",
            "Tensor x, DType d = 'float32', DType? e = None",
        ),
        (
            "(Tensor x, IntArray axis={}, Scalar(int64_t) k=-1)",
            "Tensor x, int[]? axis = None, int k = -1",
        ),
        ("(x: torch.Tensor, eps: float = 1e-5) -> Tensor", "Tensor x, float eps = 1e-5"),
        (
            "def f(x: Tensor, *, w: Tensor = None, n: int | None = None):",
            "Tensor x, Tensor? w = None, int? n = None",
        ),
        (
            "(x: np.ndarray, s: Optional[tuple[int, ...]] = (1, 2), d: torch.dtype = torch.half)",
            "Tensor x, int[]? s = [1, 2], DType d = 'float16'",
        ),
        ("(\n    x: Tensor,  # the input\n    a: float = - 1,\n   )", "Tensor x, float a = -1"),
        (
            "(Tensor x, float a = float('-inf'), float b = math.pi)",
            "Tensor x, float a = -inf, float b = 3.141592653589793",
        ),
        (
            "（Ｔｅｎｓｏｒ　ｘ，float α＝−１、str s＝“甲，乙”）",
            "Tensor x, float alpha = -1, str s = '甲，乙'",
        ),
    ],
)
def test_a_signature_is_read_as_its_clean_twin(same, typed, clean):
    same(with_args(typed), with_args(f'"({clean})"'))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("(Tensor x, ‸y)", "as in `Tensor y`"),
        ("(‸const float* x)", "write `Tensor x`"),
        ("(x: Tensor, place: ‸Place)", "unknown type 'Place'"),
        ("(const Tensor& x，int64_t n ＝ ‸1.5f)", "not a valid int"),
        ("(x: Tensor) -> ‸tuple[Tensor, Tensor]", "`output: (Tensor a, Tensor b)`"),
        ("(‸Tensor x float a)", "with commas between"),
        ("‸(Tensor x", "do not match"),
    ],
)
def test_a_faulty_signature_is_reported_where_it_was_typed(expect, args, message):
    expect(with_args(args), message)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("dtypes: fp16，torch.float、double → first", "dtypes: float16, float32, float64 -> first"),
        ("dtypes：【bf16，“float32”】", "dtypes: [bfloat16, float32]"),
        ("python: top, method", "python: [top, method]"),
        ("inplace：ｘ　＃ 注释", "inplace: x"),
        ("surrogate: yes", "surrogate: true"),
        ("backward: false", "backward: none"),
        ("backward：｛x：a × grad｝", "backward: {x: a * grad}"),
        ("backward:\n\xa0\xa0\xa0\xa0x:a * grad", "backward: {x: a * grad}"),
        ("reference: numpy.abs(−x)²", "reference: np.abs(-x) ** 2"),
        ("samples: {x: (2, 3), a:1e-5f}", "samples: {x: [2, 3], a: 1e-5}"),
        (
            "samples：\n  － ｛x：｛range：［−１，１］，\n      dtype: torch.half｝｝",
            "samples: {x: {range: [-1, 1], dtype: float16}}",
        ),
        ("shapes: {x: … ｔ, out: … t}", "shapes: {x: ... t, out: ... t}"),
        ("output: Tensor", "output: (Tensor out)"),
        ("doc：注意：“−”，x²", "doc: '注意：“−”，x²'"),
        ("doc: ｜\n    a：b\n    　－ op：“c”", 'doc: "a：b\\n　－ op：“c”"'),
        ('doc: "a\n  b：c"', "doc: 'a b：c'"),
        ("params：\n    ｘ：“输入”，即：甲", "params: {x: '“输入”，即：甲'}"),
        ("params：｛x：输入，甲，a：系数｝", "params: {x: '输入，甲', a: 系数}"),
        ("params: {x: 输入，a：系数}", "params: {x: '输入，a：系数'}"),
    ],
)
def test_a_key_is_read_as_its_clean_twin(same, typed, clean):
    same(f"{HEAD}  {typed}\n", f"{HEAD}  {clean}\n")


@pytest.mark.parametrize(
    "typed",
    [
        HEAD.replace(": ", "："),
        HEAD.replace(": ", ":"),
        HEAD.replace(" ", "\xa0"),
        HEAD.replace(" ", "\u3000"),
        HEAD.replace("  ", "\u3000"),
        HEAD.replace("- ", "– "),
        HEAD.replace("- ", "-"),
        f"```yaml\n{HEAD}```\n",
        HEAD.replace("a * x", "“a * x”"),
        "".join(chr(ord(c) + 0xFEE0) if c > " " else c for c in HEAD),
        f"＃ 注释\n- {{op: g, args: (Tensor x), composite: x}}\n\ufeff# Joined\n\ufeff{HEAD}",
    ],
)
def test_the_punctuation_of_yaml_may_be_typed_in_other_ways(same, typed):
    same(typed, HEAD)


@pytest.mark.parametrize("formula", ["!isnan(x) + x", "x > 0 ? x : 0  # note: C"])
def test_a_formula_that_yaml_would_misread_needs_no_quotes(same, formula):
    head = "- op: f\n  args: (Tensor x)\n  elementwise: "
    same(f"{head}{formula}\n", f"{head}'{formula}'\n")


def test_an_error_points_at_the_character_that_was_typed(expect):
    expect("－op：f\n\u3000args：(x: Tensor)\n\u3000elementwise：x>0 ? x\u200b² : ‸y\n", "name 'y'")
    expect(f"{HEAD}  samples：｛x：(2,3)，‸b：1｝", "unknown argument 'b'")
    expect(f"{HEAD}  dtypes: double，‸float", "write `float32`, or `floats`")
    expect(f"{HEAD}  reference: ‸lambda x, a: a * x", "write only the expression")
    expect(f"{HEAD}  backward: {{x: ‸where(x > 0, grad, 0)}}", "put the formula in quotes")


PADDLE = """\
- op : f
  args : (Tensor x, Tensor m, Tensor bias, float alpha = 1.0f)
  output : Tensor(out), Tensor(moment)
  infer_meta :
    func : UnchangedInferMeta
    param : [x]
  optional : bias
  inplace : (m -> moment), (x -> out)
  interfaces : paddle::dialect::InferSymbolicShapeInterface
  traits : pir::UnaryElementWiseTrait
"""
FORMULA = "  elementwise: x if bias is None else x + bias, alpha * m\n"
CLEAN = """\
- op: f
  args: (Tensor x, Tensor m, Tensor? bias = None, float alpha = 1.0)
  output: (Tensor out, Tensor moment)
  inplace: [x, m]
"""


def test_an_entry_in_paddles_style_is_read_as_its_clean_twin(same):
    same(PADDLE + FORMULA, CLEAN + FORMULA)


def test_saved_programs_get_the_text_of_the_clean_twin(compile_text):
    typed = PADDLE + FORMULA.replace("alpha * m", "α·m") + "  samples: {alpha: −2}\n"
    stored = compile_text(typed).registry.ops["f"].entry.yaml
    clean = CLEAN + FORMULA.replace(" * ", "*") + "  samples: {alpha: -2}\n"
    assert yaml.safe_load(stored) == yaml.safe_load(clean)


def test_a_helper_is_read_as_its_clean_twin(same):
    caller = "- op: f\n  args: (Tensor x)\n  elementwise: cot(x) + twice(x)\n"
    typed = "- helper：cot\n  args：（x，α＝2）\n  body：x > 0 ? α : np.cos(x)\n"
    clean = "- helper: cot\n  args: (x, alpha=2)\n  body: where(x > 0, alpha, cos(x))\n"
    twice = "- helper: twice\n  args: ({} x)\n  body: 2 * x\n"
    same(typed + twice.format("const Tensor&") + caller, clean + twice.format("Tensor") + caller)


def test_nothing_in_the_library_would_be_rewritten(root, library):
    items = read_items(root / "ops.yaml", report := Report())
    assert items[0].source.before is None
    assert translate_items(items, [op.entry for op in library.ops.values()], report) == items


def test_a_sample_for_a_string_stays_as_typed(compile_text):
    text = with_args("(Tensor x, str s, float a)") + "  samples: {s: PI, a: PI}"
    assert compile_text(text).registry.ops["f"].entry.samples == ({"s": "PI", "a": pi},)


def test_a_clean_entry_is_stored_as_it_was_written(compile_text):
    text = "- op: f  # Note\n  args: ( Tensor x,float a=1e-3 )\n  elementwise: 'a*x'\n"
    assert compile_text(text).registry.ops["f"].entry.yaml == text


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("  ‸kernel :\n    func : my_f\n    data_type : x\n", "write `kernel: my_f`"),
        (f"{FORMULA}  ‸kernel : {{func: f}}\n", "delete 'kernel'"),
        (f"{FORMULA}  ‸backward : f_grad\n", "`backward: {x: grad * cos(x)}`"),
        (f"{FORMULA}  ‸intermediate : moment\n", "delete 'intermediate'"),
        (f"{FORMULA}  ‸forward : x\n", "the key for an op's formula"),
    ],
)
def test_a_key_of_paddles_that_has_no_meaning_here_says_what_to_write(expect, keys, message):
    expect(PADDLE + keys, message)


def test_a_backward_entry_is_one_error(expect):
    text = """
        - ‸backward_op : f_grad
          forward : f (Tensor x) -> Tensor(out)
          args : (Tensor out, Tensor out_grad)
          kernel : {func : f_grad}
    """
    expect(text, "a gradient has no entry of its own", op="f_grad")
