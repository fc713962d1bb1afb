"""The operators that are also methods, of arrays and of symbols."""

METHODS = """
    abs broadcast_to exp flatten floor log mean ones_like relu sigmoid sign sqrt square sum tanh
    transpose zeros_like
""".split()  # noqa: SIM905
