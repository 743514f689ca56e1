import pytest
import torch


@pytest.fixture
def x():
    return torch.rand(6, 100).cuda()
