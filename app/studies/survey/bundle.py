"""A survey's folder: Parquet tables and the manifest that describes them."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ...datasets import read_document, read_file
from ...decisions import Json
from ...errors import InputError, NotFound, explain
from ...version import VERSION

FORMAT = 1
MANIFEST = "manifest.json"
_PLACES = {"tidy": "tidy/tidy_{}.parquet", "policy": "policies/policy_{}.parquet", "probes": "probes/probes_{}.parquet"}

Rows = list[dict[str, Json]]


def write_bundle(root: Path | None, about: dict[str, Json], tables: Mapping[str, Rows]) -> dict[str, Json]:
    """Returns the manifest. It is written last, so a folder without one was cut short and is never read."""
    now = datetime.now(UTC)
    paths = {name: _PLACES[name].format(about["survey_id"]) for name in tables}
    manifest = {
        "format": FORMAT,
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
            pq.write_table(pa.Table.from_pylist(rows), folder / paths[name])
        draft = folder / f"{MANIFEST}.part"
        draft.write_text(json.dumps(manifest, indent=2, ensure_ascii=False), encoding="utf-8")
        draft.replace(folder / MANIFEST)
    return manifest


def read_manifest(folder: Path) -> dict[str, Json]:
    manifest = read_document(read_file(folder / MANIFEST), str(folder / MANIFEST))
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(f"{folder} is not a survey bundle that this version can read.")
    return manifest


def read_rows(folder: Path, table: str) -> Rows:
    manifest = read_manifest(folder)
    if table not in manifest["paths"]:
        reason = f"That survey failed: {manifest['error']}" if manifest["error"] else "It is another kind of survey."
        raise InputError(f"{folder.name} has no {table} table. {reason}")
    try:
        rows: Rows = pq.read_table(folder / manifest["paths"][table]).to_pylist()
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
