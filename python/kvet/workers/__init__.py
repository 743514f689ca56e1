"""The processes that run PyTorch for the judge. They report facts; the judge decides."""
