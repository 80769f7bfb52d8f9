"""The real Hub client, against a small Hub on loopback."""

import hashlib
import os
import shutil
import subprocess
import sys
import threading
from urllib.parse import unquote, urlsplit

import pytest

from decisionlab.backends.handle import _Loading
from support.asking import ask, card, probabilities, trusting_lab
from support.checkpoints import TRUSTED, keyword_model
from support.mock_http import Reply, mock_server
from support.server import free_port

COMMIT = "c0ffee" + "0" * 34
TOKEN = "hf_secretSecretSecret"
CLUTTER = ["README.md", "pytorch_model.bin", "onnx/model.onnx", "compact-int8/model.safetensors", "other.py"]


def serve(folder, prefix="", commit=COMMIT):
    paths = (path for path in folder.rglob("*") if path.is_file())
    files = {prefix + path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    files |= {name: name.encode() for name in CLUTTER}

    def respond(request):
        path = unquote(urlsplit(request.path).path)
        if "/resolve/" in path:
            content = files[path.partition(f"/{commit}/")[2]]
            return Reply(content, headers={"ETag": hashlib.sha1(content).hexdigest(), "X-Repo-Commit": commit})
        if "/tree/" in path:
            oids = {name: hashlib.sha1(content).hexdigest() for name, content in files.items()}
            return Reply(
                [{"type": "file", "path": name, "size": len(files[name]), "oid": oids[name]} for name in files]
            )
        return Reply({"id": "me/mine", "sha": commit, "siblings": [{"rfilename": name} for name in files]})

    return respond


@pytest.fixture
def point_at(monkeypatch):
    def point(url):
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", url)
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)

    return point


@pytest.fixture
def hub(point_at):
    with mock_server(None) as mock:
        point_at(mock.url)
        yield mock


def mine(tmp_path, kind, extra=""):
    (tmp_path / "models.toml").write_text(f'[mine]\ntype = "{kind}"\nrepo = "me/mine"\n{extra}')
    return trusting_lab(hf_token=TOKEN)


@pytest.mark.parametrize(
    ("kind", "key"), [("laya", "tiny_laya"), ("lightdec", "tiny_lightdec"), ("nli", "tiny_nli"), ("arthur", "keyword")]
)
def test_downloads_only_what_it_reads_then_starts_without_the_network(hub, tiny_lab, tiny_models, tmp_path, kind, key):
    hub.respond = serve(tiny_models / key)
    lab = mine(tmp_path, kind)
    assert probabilities(ask(lab, "mine")) == probabilities(ask(tiny_lab, key))
    assert lab.facts("mine").revision == tiny_lab.facts(key).revision
    assert not [request.path for request in hub.requests if request.path.endswith(tuple(CLUTTER))]
    assert {request.headers["Authorization"] for request in hub.requests} == {f"Bearer {TOKEN}"}

    hub.requests.clear()
    assert card(mine(tmp_path, kind), "mine")["status"] == "ready"
    assert not hub.requests


def test_a_download_of_another_subfolder_moves_neither_the_files_nor_the_revision(hub, copy, tmp_path, monkeypatch):
    repo, later = copy("keyword", to=".repo"), "beef" + "0" * 36
    keyword_model(repo / "other", seed=1)
    hub.respond = serve(repo)
    before = card(mine(tmp_path, "arthur"), "mine")["revision"]

    hub.respond = serve(repo, commit=later)
    assert card(mine(tmp_path, "arthur", 'subfolder = "other"'), "mine")["revision"] != before
    with monkeypatch.context() as offline:
        offline.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        lab = mine(tmp_path, "arthur")
        assert card(lab, "mine")["revision"] == before
        assert lab.facts("mine").matches(lab.facts("mine").identity | {"revision": COMMIT}), "as version 1 stored it"

    shutil.rmtree(tmp_path / "hub")
    assert card(mine(tmp_path, "arthur"), "mine")["revision"] == before
    shutil.rmtree(tmp_path / "hub")
    hub.respond = serve(keyword_model(repo, seed=2), commit="feed" + "0" * 36)
    assert card(mine(tmp_path, "arthur"), "mine")["revision"] != before


def test_hf_home_in_dotenv_is_where_downloads_go(hub, tiny_models, tmp_path):
    hub.respond = serve(tiny_models / "keyword")
    mine(tmp_path, "arthur")
    (tmp_path / ".env").write_text(f"HF_HOME=roomy\nTRUSTED_MODELING_SHA256={TRUSTED}")
    variables = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    variables |= {"HF_ENDPOINT": hub.url, "XDG_CACHE_HOME": str(tmp_path / "usual")}
    subprocess.run([sys.executable, "-m", "decisionlab", "models", "--models", "mine"], env=variables, check=True)
    assert list(tmp_path.glob("roomy/hub/models--me--mine/snapshots/*/config.json"))


def test_progress_goes_to_the_card_and_not_the_terminal(hub, tiny_models, tmp_path, monkeypatch, capfd):
    steps = []
    monkeypatch.setattr(_Loading, "report", lambda _, step, share=None: steps.append((step, share)))
    hub.respond = serve(tiny_models / "tiny_laya", prefix="multilingual/")
    assert card(mine(tmp_path, "laya", 'subfolder = "multilingual"'), "mine")["status"] == "ready"
    assert ("Downloading: 1 of 1 MB", 1) in steps
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("status", "code", "error"),
    [
        (403, "", "The download of me/mine was refused (HTTP 403)."),
        (403, "GatedRepo", "me/mine is gated."),
        (404, "RepoNotFound", "me/mine does not exist, or is private (HTTP 404)."),
        (401, "", "me/mine does not exist, or is private (HTTP 401)."),
        (404, "RevisionNotFound", "me/mine has no such revision."),
        (500, "", "The Hub answered HTTP 500 for me/mine."),
    ],
)
def test_a_refusal_is_one_true_sentence(hub, tmp_path, status, code, error):
    hub.respond = lambda _: Reply({"error": f"Bad token {TOKEN}"}, status, {"X-Error-Code": code})
    refused = card(mine(tmp_path, "laya"), "mine")
    assert refused["error"] == error
    assert refused["remedy"] and TOKEN not in str(refused)


def test_a_gated_repo_that_lists_its_files(hub, tiny_models, tmp_path):
    listing, gated = serve(tiny_models / "keyword"), Reply(b"", 401, {"X-Error-Code": "GatedRepo"})
    hub.respond = lambda request: gated if "/resolve/" in request.path else listing(request)
    assert card(mine(tmp_path, "arthur"), "mine")["error"] == "me/mine is gated."


def test_no_network(point_at, tmp_path):
    assert "HF_HUB_OFFLINE is set" in card(mine(tmp_path, "nli"), "mine")["error"]
    point_at(f"http://127.0.0.1:{free_port()}")
    assert card(mine(tmp_path, "nli"), "mine")["error"] == "me/mine is not downloaded, and the Hub cannot be reached."


def test_a_hub_that_never_answers(hub, tmp_path, monkeypatch):
    over = threading.Event()
    hub.respond = lambda _: (over.wait(60), Reply(status=500))[1]
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 0.05)
    assert "cannot be reached" in card(mine(tmp_path, "nli"), "mine")["error"]
    over.set()


def test_an_interrupted_download_is_said_and_then_finished(hub, tiny_models, tmp_path, monkeypatch):
    whole = serve(tiny_models / "tiny_nli")

    def broken_off(request):
        reply = whole(request)
        if request.method == "GET" and request.path.endswith(".safetensors"):
            return Reply(b"", headers={"Content-Length": len(reply.body)})
        return reply

    monkeypatch.setattr("huggingface_hub.file_download.time.sleep", lambda _: None)
    hub.respond = broken_off
    assert card(mine(tmp_path, "nli"), "mine")["error"] == "The download of me/mine was interrupted."
    hub.respond = whole
    hub.requests.clear()
    assert card(mine(tmp_path, "nli"), "mine")["status"] == "ready"
    assert [r.path.rpartition("/")[2] for r in hub.requests if r.method == "GET" and "/resolve/" in r.path] == [
        "model.safetensors"
    ]


def test_a_repo_of_another_family(hub, tiny_models, tmp_path):
    hub.respond = serve(tiny_models / "tiny_nli")
    assert "has no rl_agent_config.json" in card(mine(tmp_path, "laya"), "mine")["error"]
