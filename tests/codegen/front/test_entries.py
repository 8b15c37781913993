"""Mistakes in an entry's keys and signature. A caret marks where each error must point."""

import pytest

GOOD = "- op: f\n  args: (Tensor x, float a = 1)\n  elementwise: a * x\n"


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("‸inplce: x", "unknown key 'inplce'; did you mean 'inplace'?"),
        ("‸Doc: Text.", "did you mean 'doc'?"),
        ("‸zzz: 1", "unknown key 'zzz'; expected one of: aliases, amp, arg_aliases"),
        ("‸args: (Tensor y)", "duplicate key 'args'"),
        ("composite: ‸x", "needs exactly one of: elementwise, rowwise, composite, kernel, view"),
        ("infer: ‸same_as(x)", "'kernel' and 'infer' go together"),
        ("doc: ‸[a, b]", "'doc' must be text; quote it"),
        ('doc: "a‸\\0"', "'doc' holds the character '\\x00'"),
        ('doc: "a\\L‸b"', "'doc' holds the character '\\u2028'"),
        ("amp: ‸fp23", "unknown AMP class 'fp23'; did you mean 'fp32'?"),
        ("shard: ‸matmull", "unknown shard rule 'matmull'; did you mean 'matmul'?"),
        ("shard: ‸matmul", "the rule 'matmul' is for two factors"),
        ("inplace: ‸a", "unknown required tensor input 'a'; expected one of: x"),
        ("inplace: ‸[]", "one input for each Tensor result"),
        ("update: ‸true", "'update' goes with 'elementwise' on floats, and 'inplace'"),
        ("training_flag: ‸a", "unknown bool argument 'a'; expected one of: none"),
        ("validates: ‸true", "'validates' goes with a 'kernel'"),
        ("update: ‸maybe", "'update' is true or false"),
        ("overflows: ‸true", "'overflows' goes with 'elementwise' and 'backward'"),
        ("backward: ‸grad * a", "must be a mapping"),
        ("backward: {‸xx: grad}", "unknown tensor input 'xx'; did you mean 'x'?"),
        ("backward: {x: grad, ‸x: grad}", "duplicate tensor input 'x'"),
        ("dtypes: float32, ‸flaot64", "did you mean 'float64'?"),
        ("dtypes: [float32, ‸int33]", "did you mean 'int32'?"),
        ("dtypes: all -> ‸boolean", "did you mean 'bool'?"),
        ("dtypes: {x: ‸float32}", "promote together"),
        ("dtypes: ‸[]", "name at least one dtype"),
        ("python: [top, ‸methods]", "did you mean 'method'?"),
        ("python: ‸__add__", "needs 2 leading Tensor"),
        ("python: ‸[method, inplace_only]", "needs an 'inplace' key"),
        ("python: ‸[]", "needs a place"),
        ("aliases: [g, ‸f]", "'f' belongs to op 'f'"),
        ("aliases: ‸Big", "must be in lower case"),
        ("output: ‸(int n)", "must be Tensors"),
        ("output: ‸(Tensor[] out)", "cannot give these results"),
        ("output: ‸(Tensor h, Tensor grad_h)", "'grad_h' already has a meaning"),
        ("reference: np.exp(‸xx)", "unknown name 'xx'; did you mean 'x'?"),
        ("reference: ‸y = x", "must be an expression"),
        ("reference: ‸await x", "bad syntax"),
        ("samples: {‸aa: 1}", "unknown argument 'aa'; did you mean 'a'?"),
        ("samples: {a: ‸big}", "not a valid float"),
        ("samples: {x: ‸[2, -3]}", "a list of sizes"),
        ("samples: {x: {‸rnage: [0, 1]}}", "did you mean 'range'?"),
        ("samples: {x: {range: ‸[2, 1]}}", "[low, high]"),
        ("samples: {x: {shape: [2, 2], values: ‸[1]}}", "do not fill shape [2, 2]"),
        ("samples: {x: {dtype: ‸int46}}", "unknown dtype 'int46'"),
    ],
)
def test_a_faulty_key_is_reported_where_it_stands(expect, key, message):
    expect(f"{GOOD}  {key}\n", message)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("‸Tensor x)", "parentheses do not match"),
        ("(‸x)", "expected 'Type name'"),
        ("(‸tensor x)", "unknown type 'tensor'; did you mean 'Tensor'?"),
        ("(Tensor x, ‸flaot a)", "did you mean 'float'?"),
        ("(Tensor x, Tensor ‸x)", "duplicate name 'x'"),
        ("(Tensor x, float ‸lambda)", "reserved"),
        ("(Tensor x, float ‸größe)", "use ASCII letters"),
        ("(Tensor x, Tensor ‸out)", "already has a meaning"),
        ("(Tensor x, str ‸name)", "already has a meaning"),
        ("(Tensor x, Tensor[]? ‸rest)", "cannot be optional"),
        ("(Tensor x, int n = 1, int ‸m)", "needs a default"),
        ("(Tensor x, int n = ‸1.5)", "bad default for 'n': 1.5 is not a valid int"),
        ("(Tensor x, int n = ‸9223372036854775808)", "is not a valid int"),
        ("(Tensor x, float a = ‸None)", "declare it as 'float?'"),
        ("(Tensor x, bool b = ‸tRue)", "did you mean 'True'?"),
        ("(Tensor x, str s = ‸mean)", "put it in quotes"),
        ('(Tensor x, DType d = ‸"flaot32")', "did you mean 'float32'?"),
        ("(Tensor x, int[] axes = ‸[0.5])", "not a valid int[]"),
        ("‸(float x)", "at least one Tensor"),
    ],
)
def test_a_faulty_signature_is_reported_where_it_stands(expect, args, message):
    expect(f"- op: f\n  args: {args}\n  elementwise: x\n", message)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("f_", "not a valid op name"),
        ("my-op", "not a valid op name"),
        ("Relu", "lower case"),
        ("switch", "reserved"),
        ("timeradd", "reserved"),
        ("lambda", "reserved"),
        ("shape", "built-in function"),
    ],
)
def test_a_name_that_cannot_reach_both_languages_is_refused(expect, name, message):
    expect(GOOD.replace("op: f", f"op: ‸{name}"), message, op=name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- ‸op: f\n  elementwise: x", "needs 'args'"),
        ("- ‸op: f\n  args: (Tensor x)", "needs exactly one of"),
        ("- ‸op: f\n  args: (Tensor x)\n  kernel: k", "'kernel' and 'infer' go together"),
        (GOOD + GOOD.replace("op: f", "op: ‸f"), "duplicate op; the first is on line 1"),
        ("- op: f\n  args: (Tensor x)\n  view: flip(x, 0)\n  backward: ‸{x: grad}", "is implied"),
        ("- op: f\n  args: (Tensor x)\n  view: identity(x)\n  inplace: ‸x", "no in-place"),
        ("- op: f\n  args: ‸(Tensor x, Tensor y)\n  view: identity(x)", "exactly one Tensor"),
        (
            "- op: f\n  args: (Tensor x, Tensor self)\n  composite: x\n  python: ‸method",
            "first argument can be named 'self'",
        ),
    ],
)
def test_keys_that_do_not_fit_together_are_refused(expect, text, message):
    expect(text, message)


@pytest.mark.parametrize("key", ["op", "args", "elementwise"])
def test_a_misspelt_essential_key_is_one_error(expect, key):
    expect(GOOD.replace(f"{key}:", f"‸{key}x:"), f"did you mean '{key}'?")


def test_an_item_must_be_a_mapping_with_a_name(expect):
    expect("- ‸relu\n- ‸doc: Nameless.\n", "must be a mapping", "needs a name", op="")


def test_a_message_stays_on_one_line_whatever_it_quotes(expect):
    expect('- op: ‸"a\\nb"\n', "not a valid op name", op="a\\nb")
