from concurrent.futures import ThreadPoolExecutor

import torch
from threadpoolctl import threadpool_info, threadpool_limits

from decisionlab.backends.families.embed.threads import one_thread
from decisionlab.engine.threads import one_core_threads


def test_one_core_threads_leave_torchs_count_alone_everywhere_else():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        pool, _ = one_core_threads("test")
        assert pool.submit(torch.get_num_threads).result() == 1
        assert torch.get_num_threads() == ThreadPoolExecutor(1).submit(torch.get_num_threads).result() == 3
        assert pool.submit(torch.get_num_threads).result() == 1
    finally:
        torch.set_num_threads(before)


def test_heads_that_overlap_leave_numpys_threads_as_they_were():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before, first, second = counts(), one_thread(), one_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert counts() <= {1}
        second.__exit__(None, None, None)
        assert counts() == before
