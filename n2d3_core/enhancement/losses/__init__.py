"""The losses of test-time adaptation. They take tensors and numbers."""
