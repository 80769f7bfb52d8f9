"""Arthur reads a batch in one go, and must give what it gives one text at a time."""

from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from decisionlab.backends.families.arthur.checkpoint import read_checkpoint
from decisionlab.backends.families.arthur.features import bag

NETWORK = read_checkpoint(Path(__file__).parents[1] / "fixtures/arthur-v1")[0].network
WORDS = st.sampled_from(["refund", "my", "parcel", "4200", "^", "$", "!", "日本語", "x" * 20]) | st.text(max_size=4)


@given(st.lists(st.lists(WORDS, max_size=12).map(" ".join), min_size=1, max_size=5))
def test_texts_in_a_batch_do_not_touch_each_other(texts):
    for text, vector, known in zip(texts, *NETWORK.read_states(texts), strict=True):
        assert np.array_equal(vector, NETWORK.read_states([text])[0][0])
        in_training = NETWORK.read(bag(text))
        assert np.allclose([*vector, known], [*in_training[0], in_training[1]], atol=1e-5)
