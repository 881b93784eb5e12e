"""The Python side of the tests: the PyTorch reference, parity tests and the benchmark."""
