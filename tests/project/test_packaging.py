"""pyproject.toml declares the dependencies; every other file that names one must agree with it."""

import re
import tomllib
from importlib.metadata import requires, version
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import decisionlab

ROOT = Path(__file__).parents[2]


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def by_name(lines):
    requirements = (Requirement(line) for line in lines if line and line[0] not in "#-")
    return {canonicalize_name(requirement.name): requirement for requirement in requirements}


PROJECT = tomllib.loads(text("pyproject.toml"))["project"]
LAB = by_name(PROJECT["dependencies"])
EXTRAS = {name: by_name(lines) for name, lines in PROJECT["optional-dependencies"].items()}
PINS = {name: next(iter(pin.specifier)).version for name, pin in by_name(text("constraints.txt").splitlines()).items()}


def test_every_declared_package_has_a_pin_that_it_accepts():
    for name, requirement in (LAB | EXTRAS["test"] | EXTRAS["lint"] | EXTRAS["ray"]).items():
        assert requirement.specifier.contains(PINS[name]), name


def test_the_space_installs_the_pinned_lab():
    space = by_name(text("requirements.txt").splitlines())
    assert space.keys() == LAB.keys() - {"spaces"}
    assert space.pop("torch") == LAB["torch"]
    assert {name: str(line.specifier) for name, line in space.items()} == {name: f"=={PINS[name]}" for name in space}


def test_the_pins_suit_the_extras_that_a_spaces_builder_adds():
    assert version("gradio") == PINS["gradio"]
    needs = map(Requirement, requires("gradio"))
    extras = [
        need for need in needs if need.marker and any(need.marker.evaluate({"extra": e}) for e in ("oauth", "mcp"))
    ]
    assert "pydantic" in [need.name for need in extras]
    for need in extras:
        pin = PINS.get(canonicalize_name(need.name))
        assert pin is None or need.specifier.contains(pin), need


def test_no_pin_ties_torch_to_one_cuda():
    assert not [name for name in PINS if re.match("cuda-|nvidia-|triton$", name)]


def test_the_container_installs_the_lab_and_its_tests():
    lines = text("requirements-container.txt").splitlines()
    assert "-r requirements.txt" in lines
    assert by_name(lines).keys() == EXTRAS["test"].keys() | {"spaces"}


def test_the_readme_makes_the_repository_a_space():
    space = yaml.safe_load(text("README.md").split("---")[1])
    assert (space["sdk"], space["sdk_version"], space["python_version"]) == ("gradio", PINS["gradio"], "3.12")
    assert (ROOT / space["app_file"]).is_file()


def test_the_container_is_private_by_default_and_holds_no_secrets():
    service = yaml.safe_load(text("docker-compose.yml"))["services"]["decisionlab"]
    assert service["ports"] == [service["environment"]["DLAB_BIND"] + ":9910:9910"]
    assert service["environment"]["DLAB_BIND"] == "${DLAB_BIND:-127.0.0.1}"
    assert "./models:/models:ro" in service["volumes"]
    assert re.findall(r"^USER (\w+)", text("Dockerfile"), re.MULTILINE) == ["lab"]
    rules = text(".dockerignore").splitlines()
    assert "*" in rules and not {"!.env", "!models", "!models.toml"} & set(rules)


def test_the_package_knows_its_version():
    assert decisionlab.__version__ == PROJECT["version"]
