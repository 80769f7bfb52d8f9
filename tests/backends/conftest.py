import shutil

import pytest

from support.asking import trusting_lab
from support.checkpoints import keyword_model, tiny_laya, tiny_lightdec, tiny_nli


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory):
    """A folder with one checkpoint of each family. Tests that change one take a `copy`."""
    root = tmp_path_factory.mktemp("tiny")
    tiny_laya(root / "tiny_laya")
    tiny_lightdec(root / "tiny_lightdec")
    tiny_nli(root / "tiny_nli")
    keyword_model(root / "keyword", window=150)
    return root


@pytest.fixture(scope="session")
def tiny_lab(tiny_models, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    return trusting_lab(models_dir=tiny_models, dlab_data=data, models_file=data / "none.toml", max_options=255)


@pytest.fixture
def copy(tiny_models, tmp_path):
    """Copies a tiny checkpoint into this test's own models folder."""
    return lambda name, to="copy": shutil.copytree(tiny_models / name, tmp_path / "models" / to)
