import pytest

from support.checkpoints import tiny_encoder
from support.helpdesk import FILLER, TOPICS

WORDS = [*FILLER, *TOPICS, *(word for words in TOPICS.values() for word in words)]
OTHER_WORDS = ["outrageous", "small", "medium", "large", "tier", "gold", "free", "violin", "river", "eggs", "goal"]


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    return tiny_encoder(tmp_path_factory.mktemp("encoder"), WORDS + OTHER_WORDS)
