import torch
from built import ours

TABLE = ours.twice_unguarded(torch.ones(1, 3, device="cuda"))


def test_table():
    assert TABLE.sum() == 6
