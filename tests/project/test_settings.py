from pathlib import Path

import pytest

from decisionlab.errors import InputError
from decisionlab.settings import load_settings, secret

CLEAN = "DEVICE=cpu\nLOAD_ORDER=laya,nli_base\nMY_KEY=abc\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        b"# mine\n\nexport device = \"CPU\"\nLOAD_ORDER= Laya , nli_base,  # two\nMAX_OPTIONS=\nMY_KEY='abc'",
    ],
)
def test_env_files_as_people_save_them(saved):
    Path(".env").write_bytes(saved)
    settings = load_settings()
    assert (settings.device, settings.load_order, settings.max_options) == ("cpu", ["laya", "nli_base"], 40)
    assert secret("MY_KEY") == "abc"


def test_a_wrong_setting_is_named():
    with pytest.raises(InputError, match=r"DEVICE .*'auto', 'cuda' or 'cpu'"):
        load_settings(device="gpu")
    with pytest.raises(InputError, match="Did you mean 'engine'"):
        load_settings(engin="exact")
    Path(".env").write_bytes(CLEAN.encode("utf-16"))
    with pytest.raises(InputError, match=r"\.env is not UTF-8"):
        load_settings()


def test_a_lab_is_reachable_on_a_space_or_beyond_loopback():
    assert not any(load_settings(dlab_bind=bind).reachable for bind in ("127.0.0.1", "::1", "localhost"))
    assert load_settings(dlab_bind="0.0.0.0").reachable and load_settings(space_id="a/b").reachable


def test_a_token_is_never_printed():
    assert "hf_secret" not in repr(load_settings(hf_token="hf_secret"))
