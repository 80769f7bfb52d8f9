import pytest

from decisionlab.backends.loading.discovery import discover
from decisionlab.backends.loading.entries import parse_entry
from decisionlab.settings import Settings
from support.asking import card, trusting_lab

KEY = "sk-live-0123456789abcdef"
CLEAN = """# Mes modèles
[gpt-4.1]
name = "Modèle hébergé"
type = "chat"
url = "https://chat.invalid/v1?token=abc"
model = "gpt-4.1"

[multilingual]
type = "laya"
repo = "me/laya"
subfolder = "multilingual"
"""


def listed(tmp_path, content):
    (tmp_path / "models.toml").write_bytes(content)
    return [(s.key, s.name, s.family, s.origin, s.remote, s.note) for s in discover(Settings())[7:]]


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN.replace("\n", ending).encode() for ending in ("\r\n", "\r", "  \n\n")),
        CLEAN.replace("type", "Type").replace('"chat"', '" Chat "').replace("url", "URL").encode(),
        CLEAN.replace("[gpt-4.1]", '[models."GPT 4.1"]').replace("[multi", "[models.multi").encode(),
    ],
)
def test_the_file_as_people_save_it(tmp_path, content):
    warning = "Data leaves this machine: states and questions go to chat.invalid."
    assert listed(tmp_path, content) == [
        ("gpt_4_1", "Modèle hébergé", "Chat", "https://chat.invalid/v1", True, warning),
        ("multilingual", "multilingual", "Laya", "me/laya/multilingual", False, ""),
    ]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("[a]\ntype = chat", "line 2"),
        ("[a]\ntype = “chat”", "line 2"),
        ('type = "chat"', "under a model's heading"),
        ('[[models]]\ntype = "chat"', "under a model's heading"),
        ("[a]\n[a]", "twice"),
    ],
)
def test_a_broken_file_is_one_card(tmp_path, text, error):
    listed(tmp_path, text.encode())
    assert error in card(trusting_lab(), "models_toml")["error"]


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ("", "Its type must be one of"),
        ('type = "chat"', "Its url is missing"),
        ('type = "laya"', "Its repo is missing"),
        ('type = "chat"\nurl = "localhost:8000"', "starts with http://"),
        ('type = "chat"\nurl = "http://a.invalid:port"', "starts with http://"),
        ('type = "chat"\nurl = "http://a.invalid"\ntimeout = 0', "Its timeout is not valid"),
        ('type = "chat"\nurl = "http://a.invalid"\nmodle = "x"', "Did you mean 'model'"),
        (f'type = "chat"\nurl = "http://me:{KEY}@a.invalid"', "no user or password"),
        (f'type = "chat"\nurl = "http://a.invalid"\napi_key = "{KEY}"', "It holds a key"),
        (f'type = "chat"\nurl = "http://a.invalid"\napi_key_env = "{KEY}"', "not the key itself"),
    ],
)
def test_a_broken_entry_spoils_only_its_own_card_and_shows_no_key(tmp_path, fields, error):
    assert len(listed(tmp_path, f"[mine]\n{fields}\n{CLEAN}".encode())) == 3
    broken = card(trusting_lab(), "mine")
    assert broken["error"].startswith("models.toml, [mine]: ")
    assert error in broken["error"]
    assert KEY not in str(broken)


@pytest.mark.parametrize(
    ("kind", "given", "path"),
    [
        *(("systemone", given, "/v1/systemone") for given in ("", "/", "/v1", "/v1/systemone/")),
        *(("chat", given, "/v1/chat/completions") for given in ("", "/v1/", "/v1/chat/completions")),
        ("systemone", "/lab", "/lab/v1/systemone"),
        ("chat", "/openai?api-version=1", "/openai/chat/completions?api-version=1"),
    ],
)
def test_addresses(kind, given, path):
    assert parse_entry({"type": kind, "url": f"http://a.invalid{given}"}).endpoint == f"http://a.invalid{path}"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://router.huggingface.co/v1", True),
        ("https://x.eu-west-1.aws.endpoints.huggingface.cloud", True),
        ("http://router.huggingface.co", False),
        ("https://huggingface.co.invalid", False),
        ("https://nothuggingface.co", False),
    ],
)
def test_which_addresses_are_hugging_faces(url, expected):
    assert parse_entry({"type": "chat", "url": url}).is_hugging_face is expected
