import pytest

from decisionlab import Lab
from decisionlab.backends.families.embed import load_encoder
from decisionlab.settings import load_settings
from decisionlab.store import open_store
from support.messages import message_encoder


@pytest.fixture(scope="package")
def encoder(tmp_path_factory):
    folder = message_encoder(tmp_path_factory.mktemp("encoder"))
    held = load_encoder(folder, load_settings())  # so that the tests share one copy
    yield folder
    del held


@pytest.fixture
def lab():
    return Lab()


@pytest.fixture
def store(lab):
    with open_store(lab.settings) as store:
        yield store
