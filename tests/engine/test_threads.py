from concurrent.futures import ThreadPoolExecutor

import torch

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
