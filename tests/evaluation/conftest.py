from references import binary, expected, papers, read_reference, reference  # noqa: F401
