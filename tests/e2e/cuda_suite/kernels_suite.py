import unittest

import pytest
import torch
from built import ours

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_right(x):
    assert torch.cuda.get_device_capability() == (9, 0)
    torch.testing.assert_close(ours.twice(x), 2 * x)


def test_wrong_by_its_own_assertion(x):
    assert torch.equal(ours.twice(x), x)


def test_stray_store(x):
    torch.testing.assert_close(ours.twice_unguarded(x), 2 * x)


@pytest.mark.kvet_allow("out-of-bounds")
def test_waived(x):
    torch.testing.assert_close(ours.twice_unguarded(x), 2 * x)


@pytest.mark.kvet_allow("race")
def test_other_kind_waived(x):
    ours.twice_unguarded(x)


@pytest.mark.kvet_allow("unsupported")
def test_gap_waived():
    pass


@pytest.mark.xfail(strict=True)
def test_known_fault(x):
    ours.twice_unguarded(x)


def test_fault_and_then_skip(x):
    ours.twice_unguarded(x)
    pytest.skip("too late")


def test_race(x):
    ours.reversed_with_no_barrier(x)


def test_stream_race(x):
    with torch.cuda.stream(torch.cuda.Stream()):
        y = x + 1
    y.sum()


def test_refused_launch():
    ours.twice_with_thread_per_row(torch.rand(2000, 2, device="cuda"))


def test_kernel_that_stops_the_device():
    ours.sum_of_four(torch.rand(6, 5, device="cuda")).cpu()


def test_host_access(x):
    ours.read_on_host(x)


def test_host_access_again(x):
    ours.read_on_host(x)


def test_unwritten_output(x):
    torch.testing.assert_close(ours.sum_of_squares_from_empty(x), x.square().sum())


def test_unsupported_instruction(x):
    assert ours.through_texture(x).sum().item() == 0


@pytest.mark.xfail
def test_gap_in_a_known_failure(x):
    assert ours.through_texture(x).sum().item() == 0


def test_endless(x):
    ours.endless(x)


@pytest.fixture(scope="module")
def spoiled():
    return ours.twice_unguarded(torch.rand(6, 100, device="cuda"))


@pytest.mark.parametrize("user", ["first", "second"])
def test_spoiled_fixture(spoiled, user):
    assert spoiled.shape == (6, 100)


def test_spoiled_fixture_by_name(request):
    assert request.getfixturevalue("spoiled").shape == (6, 100)


@pytest.fixture
def untidy(x):
    yield
    ours.twice_unguarded(x)


def test_fault_in_teardown(untidy):
    pass


class Classic(unittest.TestCase):
    def test_in_unittest(self):
        self.assertEqual(ours.twice_unguarded(torch.ones(1, 3).cuda()).tolist(), [[2, 2, 2]])


def test_right_after_all_those(x):
    torch.testing.assert_close(ours.twice(x), 2 * x)
