"""What `scripts/check-hardware` runs. Only the checks and `machine` import PyTorch, each in a process of its own."""
