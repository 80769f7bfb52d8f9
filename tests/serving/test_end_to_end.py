"""File, train, compare, deploy and call with the official SDK."""

import subprocess
import sys
from pathlib import Path

from typesafe_sdk import Choice, TypeSafeClient

from support.cli import cli
from support.helpdesk import TEAM, tickets, write_csv
from support.server import serving


def test_from_a_file_to_the_official_sdk(capsys):
    write_csv("tickets.csv", tickets(500))
    assert (
        cli("train", "tickets.csv", "--out", "models/triage", "--tier", "tiny", "--hold-back", 100, "--json").json[
            "key"
        ]
        == "triage"
    )
    report = cli("run", "tickets.csv", "--models", "triage", "--json").json
    assert (report["data"]["left_out"], report["cases"], report["verdict"]["model"]) == (400, 100, "triage")

    with serving(load_order="triage") as url, TypeSafeClient(base_url=url, api_key="local") as sdk:
        policy = cli("deploy", report["run_id"], "--name", "desk", "--url", url, "--json").json
        for code in policy["code"]["python"], policy["code"]["http"]:
            exec(code.replace("Your text here", "hello parcel courier please help today"), {})
            exec(code, {})
            acted, deferred = capsys.readouterr().out.splitlines()
            assert (acted, deferred.partition(":")[0]) == ("team is delivery", "team needs a person")

        team = Choice(instructions=TEAM["instructions"], criteria=TEAM["criteria"])
        reply = sdk.system_one("refund my invoice " * 100, {"team": team}, model="desk")
        assert reply.raw_http_response.request.headers["content-encoding"] == "zstd"
        assert (reply.model, reply.choices["team"].choice) == ("desk", "billing")
        assert [model.name for model in sdk.models.list().models] == ["jev-latest", "triage", "desk"]
        assert_conforms(url)


def assert_conforms(url):
    checker = [Path(sys.executable).with_name("jevcompat"), "test", url]
    checked = subprocess.run(checker, capture_output=True, encoding="utf-8")
    assert "MUST 32/32, SHOULD 13/13" in checked.stdout, checked.stdout
