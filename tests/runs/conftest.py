import pytest

from decisionlab import Lab
from decisionlab.settings import load_settings
from decisionlab.store import open_store
from support.tickets import add_models, write_tickets


@pytest.fixture
def tickets():
    return write_tickets()


@pytest.fixture
def lab(monkeypatch):
    add_models(monkeypatch, good={}, noisy={"noise": 3, "seed": 1})
    return Lab()


@pytest.fixture
def store():
    with open_store(load_settings()) as store:
        yield store
