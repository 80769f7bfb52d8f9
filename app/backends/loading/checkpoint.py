"""A model's files on this machine, and how to tell which family they belong to."""

import hashlib
import json
import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from ...decisions import Json
from ...errors import ModelError

LIGHTDEC_CONFIG = "falcondec_config.json"
LIGHTDEC_CODE = "falcondec_modeling.py"
LIGHTDEC_INT8 = "compact-int8"
ARTHUR_CODE = "arthur_modeling.py"
LAYA_CONFIG = "rl_agent_config.json"
ENCODER_MODULES = "modules.json"
EMBED_TYPE = "decisionlab-embed"
ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    revision: str
    former_revisions: tuple[str, ...] = ()  # Hub commits with the same files, which version 1 stored as the revision


@dataclass(frozen=True)
class Family:
    """Which files a family reads, as patterns in which `*` also crosses folders. No others are downloaded."""

    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    rewritten: tuple[str, ...] = ()  # by its runtime at load, so no part of the revision

    def reads(self, path: str) -> bool:
        return _matches(path, self.required + self.optional) and not _matches(path, self.ignored)

    def files(self, folder: Path) -> list[str]:
        paths = (path.relative_to(folder) for glob in ("*", "*/*") for path in folder.glob(glob) if path.is_file())
        names = (path.as_posix() for path in paths if not any(part.startswith(".") for part in path.parts))
        return sorted(filter(self.reads, names))

    def missing(self, folder: Path) -> list[str]:
        files = self.files(folder)
        return [pattern for pattern in self.required if not any(fnmatchcase(name, pattern) for name in files)]

    def under(self, subfolder: str) -> "Family":
        """The same files, seen from the folder above `subfolder`."""

        def moved(patterns: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(f"{subfolder}/{pattern}".lstrip("/") for pattern in patterns)

        return replace(self, required=moved(self.required), optional=moved(self.optional), ignored=moved(self.ignored))


def _matches(path: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)


ARTHUR = Family("Arthur", ("config.json", "model.safetensors"), optional=(ARTHUR_CODE,))
LIGHTDEC = Family(
    "LightDec",
    (LIGHTDEC_CONFIG, LIGHTDEC_CODE, "*.safetensors", "tokenizer/*"),
    optional=("*.json",),
    ignored=(f"{LIGHTDEC_INT8}/*",),
)
LAYA = Family(
    "Laya",
    (LAYA_CONFIG, "model.safetensors", "encoder/config.json", "tokenizer/tokenizer.json"),
    optional=("tokenizer/*",),
    rewritten=("tokenizer/tokenizer_config.json",),
)
NLI = Family(
    "NLI",
    ("config.json", "model*.safetensors"),
    optional=("model.safetensors.index.json", "*token*.json", "vocab.*", "merges.txt", "*.model"),
    ignored=("*/*",),
)
# Trained models pin the digest of an encoder's files, so these patterns must not change.
ENCODER = Family(
    "Encoder",
    (ENCODER_MODULES, "config.json", "model*.safetensors", "tokenizer.json"),
    optional=(
        "model.safetensors.index.json",
        "sentence_bert_config.json",
        "config_sentence_transformers.json",
        "tokenizer_config.json",
        "[0-9]_*/config.json",
        "[0-9]_*/model.safetensors",
    ),
)
EMBED = Family("Embed", ("config.json", "model.safetensors"))
FAMILIES = {family.name.lower(): family for family in (ARTHUR, LIGHTDEC, LAYA, NLI, ENCODER, EMBED)}


def read_config(path: Path) -> dict[str, Json]:
    try:
        config = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise ModelError(f"{path.name} cannot be read: {error}.", "Copy or download the checkpoint again.") from None
    if not isinstance(config, dict):
        raise ModelError(f"{path.name} is not a JSON object.", "Copy or download the checkpoint again.")
    return config


def label_index(config: dict[str, Json], start: str) -> int | None:
    """Which of a classifier's outputs has a label that starts so."""
    labels = config.get("id2label")
    named = labels.items() if isinstance(labels, dict) else ()
    return next((int(i) for i, label in named if str(label).lower().startswith(start) and i.isdecimal()), None)


def recognise(folder: Path) -> Family:
    if (folder / LIGHTDEC_CONFIG).is_file():
        return LIGHTDEC
    if (folder / LAYA_CONFIG).is_file():
        return LAYA
    config = read_config(folder / "config.json") if (folder / "config.json").is_file() else {}
    if config.get("model_type") == EMBED_TYPE:
        return EMBED
    if label_index(config, "entail") is not None:
        return NLI
    if (folder / ENCODER_MODULES).is_file():
        return ENCODER
    if (folder / ARTHUR_CODE).is_file() or _says_arthur(config):
        return ARTHUR
    raise ModelError(
        "This folder is not a checkpoint of a family that the lab knows.",
        f"It needs {LIGHTDEC_CONFIG}, {LAYA_CONFIG}, a sentence encoder's {ENCODER_MODULES}, or the config.json of a "
        "trained model or of a classifier with an entailment label, directly inside it.",
    )


def _says_arthur(config: dict[str, Json]) -> bool:
    kinds = (config.get(key) for key in ("model_type", "architectures", "name"))
    return "tier" in config or any("arthur" in str(kind).lower() for kind in kinds)


def local_checkpoint(folder: Path, family: Family) -> Checkpoint:
    """Its revision is a digest of the files that the family reads, so every copy has the same one."""
    if missing := family.missing(folder):
        raise ModelError(
            f"This {family.name} checkpoint has no {' and no '.join(missing)}.",
            "Copy the whole checkpoint, with its weights as safetensors, then retry.",
        )
    return Checkpoint(folder, files_revision(folder, family))


def files_revision(folder: Path, family: Family) -> str:
    digest = hashlib.sha256()
    for name in family.files(folder):
        if name not in family.rewritten:
            digest.update(name.encode() + _sha256(folder / name))
    return f"sha256:{digest.hexdigest()[:20]}"


def _sha256(path: Path) -> bytes:
    """The Hub's cache names a large file by its SHA-256, which saves reading it."""
    if path.is_symlink() and (blob := re.search(r"/blobs/([0-9a-f]{64})$", path.readlink().as_posix())):
        return bytes.fromhex(blob[1])
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
