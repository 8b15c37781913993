"""The generator: a small compiler from an op registry to C++, Python, documentation and tests.

`ir` holds the data that the stages exchange. `front` reads a registry and type-checks it, `middle`
inlines and differentiates its formulas, and `back` prepares the text that the templates lay out.
`front` and `middle` depend only on `ir`, and `back` on `ir` and `middle`.
"""
