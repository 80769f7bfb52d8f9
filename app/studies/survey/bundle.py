"""A survey's folder: Parquet tables and the manifest that describes them."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NotRequired

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from ...datasets import read_document, read_file
from ...decisions import Json
from ...errors import InputError, NotFound, explain
from ...files import atomic_write
from ...version import VERSION

MANIFEST = "manifest.json"
_PLACES = {"tidy": "tidy/tidy_{}.parquet", "policy": "policies/policy_{}.parquet", "probes": "probes/probes_{}.parquet"}

Rows = list[dict[str, Json]]
"""A table. Its `ctx_` columns are the user's own."""


class SurveyModel(TypedDict):
    name: str
    source: str  # local, remote or mock
    revision: NotRequired[str]  # these four are its identity, which the mock lacks
    engine: NotRequired[str]
    precision: NotRequired[str]
    prompt: NotRequired[str]


class SurveyAbout(TypedDict):
    """What was asked of whom, and how it went."""

    survey_id: str
    seed: int
    personas: dict[str, Json]
    name: NotRequired[str]  # the first bundles have none
    scenario_source: str
    mode: str | None  # the models' sources, joined by +
    models: dict[str, SurveyModel]
    failures: dict[str, str]  # why each model that was left out was
    error: str | None  # why there are no tables


class SurveyManifest(SurveyAbout):
    format: Literal[1]
    stamp: str
    time: str
    row_counts: dict[str, int]
    paths: dict[str, str]
    versions: dict[str, str]


_MANIFESTS = TypeAdapter(SurveyManifest)


def write_bundle(root: Path | None, about: SurveyAbout, tables: Mapping[str, Rows]) -> SurveyManifest:
    """The manifest is written last, so a folder without one was cut short and is never read."""
    now = datetime.now(UTC)
    paths = {name: _PLACES[name].format(about["survey_id"]) for name in tables}
    manifest: SurveyManifest = {
        "format": 1,
        "stamp": now.strftime("%Y%m%dT%H%M%S.%fZ"),
        "time": now.isoformat(timespec="seconds"),
        **about,
        "row_counts": {name: len(rows) for name, rows in tables.items()},
        "paths": paths,
        "versions": {"decisionlab": VERSION, **{name: version(name) for name in ("pyarrow", "transformers")}},
    }
    if root is not None:
        folder = root / manifest["stamp"]
        folder.mkdir(parents=True)
        for name, rows in tables.items():
            (folder / paths[name]).parent.mkdir()
            (folder / paths[name]).write_bytes(as_parquet(rows))
        with atomic_write(folder / MANIFEST) as file:
            file.write(json.dumps(manifest, indent=2, ensure_ascii=False).encode())
    return manifest


def as_parquet(rows: Rows) -> bytes:
    pq.write_table(pa.Table.from_pylist(rows), file := pa.BufferOutputStream())
    return bytes(file.getvalue())


def read_manifest(folder: Path) -> SurveyManifest:
    try:
        return _MANIFESTS.validate_python(read_document(read_file(folder / MANIFEST), str(folder / MANIFEST)))
    except ValidationError:
        raise InputError(f"{folder} is not a survey bundle that this version can read.") from None


def read_rows(folder: Path, table: str) -> Rows:
    manifest = read_manifest(folder)
    if table not in manifest["paths"]:
        reason = f"That survey failed: {manifest['error']}" if manifest["error"] else "It is another kind of survey."
        raise InputError(f"{folder.name} has no {table} table. {reason}")
    try:
        with pq.ParquetFile(folder / manifest["paths"][table]) as file:
            rows: Rows = file.read().to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"The {table} table of {folder.name} cannot be read. {explain(error)}") from None
    return rows


def list_bundles(root: Path, table: str) -> list[Path]:
    """The bundles that hold this table, newest first."""
    folders = {path.parent.parent for path in root.glob(f"*/{_PLACES[table].format('*')}")}
    return sorted((folder for folder in folders if (folder / MANIFEST).exists()), reverse=True)


def find_bundle(root: Path, table: str, name: str = "") -> Path:
    """The bundle with this stamp or at this path, or else the newest."""
    if name:
        return root / name if (root / name).is_dir() else Path(name)
    if bundles := list_bundles(root, table):
        return bundles[0]
    command = "probe" if table == "probes" else "build"
    raise NotFound(f"There is no such survey in {root} yet. `decisionlab survey {command}` makes one.")
