import json

import pytest
from starlette.websockets import WebSocketDisconnect

from support.decisions import DECISION


def status(http, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return http.post("/api/decide", json=DECISION, headers=headers).status_code


@pytest.mark.parametrize("path", ["/", "/api/health", "/nowhere"])
def test_every_reply_carries_the_browser_rules(http, path):
    headers = http.get(path).headers
    assert "default-src 'self'" in headers["content-security-policy"]
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert "unsafe" not in headers["content-security-policy"]
    wanted = {
        "x-frame-options": "DENY",
        "x-content-type-options": "nosniff",
        "referrer-policy": "no-referrer",
        "cache-control": "no-store",
    }
    assert wanted.items() <= dict(headers).items()


def test_only_hugging_face_may_frame_a_space(make_client):
    http = make_client(space_id="someone/lab")
    headers = http.get("/", headers={"sec-fetch-site": "cross-site", "sec-fetch-mode": "navigate"}).headers
    assert headers["content-security-policy"].endswith("frame-ancestors https://huggingface.co")
    assert "x-frame-options" not in headers
    assert status(http, host="someone-lab.hf.space", origin="https://someone-lab.hf.space") == 200
    assert status(http, host="someone-lab.hf.space", origin="https://other-lab.hf.space") == 403


def test_another_origin_can_neither_post_nor_read(http):
    assert status(http, origin="http://localhost") == status(http) == 200
    for origin in ("http://other.example", "http://localhost:3000", "http://localhost.other.example", "null"):
        assert status(http, origin=origin) == 403
    assert http.get("/api/status", headers={"sec-fetch-site": "same-site"}).status_code == 403
    preflight = http.options("/api/decide", headers={"origin": "http://other.example"})
    assert preflight.status_code == 403 and "access-control-allow-origin" not in preflight.headers


def test_another_origin_cannot_open_a_websocket(http):
    headers = {"origin": "http://other.example", "host": "localhost"}
    with pytest.raises(WebSocketDisconnect) as refusal, http.websocket_connect("/envs/debugml/ws", headers=headers):
        pass
    assert refusal.value.code == 1008


@pytest.mark.parametrize(
    ("settings", "host", "expected"),
    [
        ({}, "127.0.0.1:9910", 200),
        ({}, "[::1]:9910", 200),
        ({}, "rebound.example:9910", 403),
        ({}, "[broken", 403),
        ({}, "192.0.2.7:9910", 403),
        ({"dlab_bind": "0.0.0.0"}, "192.0.2.7:9910", 200),
        ({"dlab_bind": "0.0.0.0"}, "rebound.example:9910", 403),
        ({"dlab_hosts": "lab.example"}, "lab.example", 200),
    ],
)
def test_dns_rebinding_is_refused(make_client, settings, host, expected):
    assert status(make_client(**settings), host=host, origin=f"http://{host}") == expected


def test_the_body_limit_is_exact_and_holds_when_chunked(http):
    body = json.dumps(DECISION).encode().ljust(262_144)
    assert http.post("/api/decide", content=body).status_code == 200
    for content in (body + b" ", iter([body, b" "])):
        reply = http.post("/api/decide", content=content)
        assert reply.status_code == 413 and "262,144 bytes, which is the limit (MAX_BODY" in reply.json()["error"]


def test_uploads_and_options_have_their_own_limits(make_client):
    http = make_client(max_upload_bytes=100, max_options=2)
    assert "MAX_UPLOAD_BYTES" in http.post("/api/uploads", content=b"x" * 101).json()["error"]
    assert "3 options; the limit is 2" in http.post("/api/decide", json=DECISION).json()["error"]


def test_visitors_cannot_reload_a_working_model(make_client):
    http = make_client(dlab_bind="0.0.0.0")
    assert http.post("/api/reload/good").status_code == http.post("/api/reload/laya").status_code == 403
