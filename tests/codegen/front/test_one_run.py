"""One run gives all of a file's mistakes, and no error that merely follows from another."""


def test_mistakes_of_every_pass_come_together_in_the_order_of_the_file(errors):
    found = errors("""
        - op: inlined
          args: (Tensor x)
          elementwise: exp(x)
          dtypes: integers
        - op: unquoted
          doc: `x` again
        - op: keyed
          args: (Tensor x)
          composite: x
          ampp: low
        - op: typed
          args: (Tensr x)
          composite: x
        - op: tabbed
        \targs: (Tensor x)
        - op: looped
          args: (Tensor x)
          composite: looped(x)
        - op: typed
    """)
    assert [(error.partition(": ")[0], error.split("'")[1]) for error in found] == [
        ("3:16", "inlined"),
        ("6:8", "unquoted"),
        ("10:3", "keyed"),
        ("12:10", "typed"),
        ("15:1", "tabbed"),
        ("18:14", "looped"),
        ("19:7", "typed"),
    ]


def test_one_entry_gives_a_mistake_in_each_of_its_parts(expect):
    text = """
        - op: f
          args: (Tensor x, Tensor y)
          elementwise: |
            s = ‸sigmod(x) * ‸z
            s * ‸q
          backward:
            x: grad * s
            y: grad * ‸w
          python: [‸tpo, ‸methd]
          samples: [{‸a: 1}, {‸b: 1}]
    """
    names = ("sigmod", "z", "q", "w", "tpo", "methd", "a", "b")
    expect(text, *(f" '{name}';" for name in names))


def test_each_faulty_argument_is_reported(expect):
    text = "- op: f\n  args: (‸Tensr x, int n = ‸0.5)\n  composite: x"
    expect(text, "unknown type", "bad default")


def test_calling_a_faulty_op_is_no_second_mistake(expect):
    text = """
        - {op: f, args: (‸Tensr x), elementwise: x}
        - {op: g, args: (Tensor x), elementwise: f(x)}
        - {op: h, args: (Tensor x), elementwise: g(x)}
    """
    expect(text, "unknown type")


def test_a_faulty_op_is_not_replaced_by_the_library_op_of_its_name(expect):
    text = """
        - {op: relu, args: '(‸Tensr x, float top)', elementwise: x}
        - {op: g, args: (Tensor x), elementwise: 'relu(x, 6)'}
    """
    expect(text, "unknown type", op="relu")


def test_a_misspelt_gradient_is_not_also_a_missing_one(expect):
    text = "- {op: f, args: (Tensor x), infer: same_as(x), kernel: k, backward: {‸xx: grad}}"
    expect(text, "did you mean 'x'?")


def test_an_anchor_still_works_beside_bad_yaml(expect):
    text = """
        - {op: g, args: &one (Tensor x), composite: x}
        - {op: f, doc: ‸`x`}
        - {op: h, args: *one, composite: f(x)}
    """
    expect(text, "bad YAML")
