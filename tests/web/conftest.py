import pytest

from decisionlab import Lab
from decisionlab.web.app import create_app
from decisionlab.web.context import Context
from support.checkpoints import TRUSTED, keyword_model
from support.server import client


@pytest.fixture
def make_client(tmp_path):
    """A client of a lab with the models `good` and `picky`, under the given settings."""
    keyword_model(tmp_path / "models/good")
    keyword_model(tmp_path / "models/picky", throws_on="boom", window=12)

    def make(**settings):
        lab = Lab(trusted_modeling_sha256=TRUSTED, load_order="good,picky", **settings)
        lab.load()
        return client(lab)

    return make


@pytest.fixture
def http(make_client):
    return make_client()


@pytest.fixture(scope="session")
def routes():
    """Every method and path that the lab serves."""
    paths = create_app(Context(Lab())).openapi()["paths"]
    return [(method.upper(), path) for path, methods in paths.items() for method in methods]
