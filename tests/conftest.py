import os

import pytest
from hypothesis import settings

from decisionlab.settings import Settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")

# The developer's own settings must not reach a test, or a fixture of wider scope.
for name in [*Settings.model_fields, "api_key"]:
    os.environ.pop(name.upper(), None)
os.environ["ENGINE"] = "exact"
os.environ["HF_HUB_OFFLINE"] = "1"
# Tests run side by side on tiny models, where thread pools only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def own_folders(request, tmp_path, monkeypatch):
    """Every test gets its own working folder, models and store, and the Hub only if it is marked `network`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DLAB_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("MODELS_DIR", str(tmp_path / "models"))
    online = request.node.get_closest_marker("network") is not None
    monkeypatch.setenv("HF_HUB_OFFLINE", "0" if online else "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", not online)
    if not online:
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
