"""The one way a checkpoint comes from the Hugging Face Hub: cache first, and only the files its family reads."""

import errno
import hashlib
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, constants, errors, snapshot_download
from tqdm import tqdm

from ...errors import LabError, ModelError
from ...settings import Settings
from ...stopping import check_stop
from ..base import Loading
from .checkpoint import Checkpoint, Family, files_revision
from .sources import hub_token

BY_HAND = "or put a copy of the checkpoint in the models folder."


def hub_checkpoint(
    repo: str, revision: str, subfolder: str, family: Family, settings: Settings, loading: Loading
) -> Checkpoint:
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    wanted = family.under(subfolder)
    where: dict[str, Any] = {"repo_id": repo, "revision": revision or None, "token": hub_token(settings)}
    files: dict[str, Any] = {
        "allow_patterns": [*wanted.required, *wanted.optional],
        "ignore_patterns": [*wanted.ignored],
    }
    pin = _pin_name(revision, subfolder, family)
    cached = (_cached(where | {"revision": ref}, files) for ref in (pin, revision or None))
    root = next((root for root in cached if root and not family.missing(root / subfolder)), None)
    root = root or _download(where, files, loading)
    if missing := family.missing(root / subfolder):
        raise ModelError(
            f"The download of {repo} has no {' and no '.join(missing)}.",
            f"Check that it is a {family.name} checkpoint with weights as safetensors, then retry with a connection.",
        )
    _pin(root, pin)
    digest = files_revision(root / subfolder, family)
    alike = (one for one in root.parent.iterdir() if one == root or files_revision(one / subfolder, family) == digest)
    return Checkpoint(root / subfolder, digest, tuple(f"{one.name}/{subfolder}".rstrip("/") for one in alike))


def _pin_name(revision: str, subfolder: str, family: Family) -> str:
    return "decisionlab-" + hashlib.sha256(f"{revision} {subfolder} {family.name}".encode()).hexdigest()[:12]


def _pin(snapshot: Path, name: str) -> None:
    """A ref of our own in the cache. Any other download from the repo moves `main`, away from these files."""
    ref = snapshot.parent.parent / "refs" / name
    with suppress(OSError):  # a read-only cache does not move either
        if not ref.is_file() or ref.read_bytes() != snapshot.name.encode():
            ref.parent.mkdir(exist_ok=True)
            ref.write_bytes(snapshot.name.encode())


def _cached(where: dict[str, Any], files: dict[str, Any]) -> Path | None:
    with suppress(OSError, errors.HFValidationError):
        return Path(snapshot_download(**where, **files, local_files_only=True))
    return None


def _download(where: dict[str, Any], files: dict[str, Any], loading: Loading) -> Path:
    loading.report(f"Looking for {where['repo_id']}")
    meter = _Meter(loading)
    try:
        # The download's own first request has no time limit, and a firewall may never answer it.
        HfApi().model_info(**where, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        return Path(snapshot_download(**where, **files, tqdm_class=meter.bar_class()))
    except LabError:
        raise
    except Exception as error:
        raise _explained(error, where["repo_id"], meter.received) from None


class _Meter:
    """Sends the Hub client's progress to the card instead of the terminal."""

    def __init__(self, loading: Loading) -> None:
        self._loading = loading
        self.received = 0

    def show(self, done: int, total: int) -> None:
        check_stop()
        self.received = max(self.received, done)
        share = min(1.0, self.received / total)
        self._loading.report(f"Downloading: {self.received / 1e6:,.0f} of {total / 1e6:,.0f} MB", share)

    def bar_class(self) -> Any:
        show = self.show

        class Bar(tqdm):  # type: ignore[misc]
            def __init__(self, *args: Any, **options: Any) -> None:
                super().__init__(*args, **options | {"disable": True})
                self.counts_bytes = options.get("unit") == "B"

            def update(self, n: int = 1) -> None:
                self.n += n
                if self.counts_bytes and self.total:
                    show(self.n, self.total)

        return Bar


def _explained(error: BaseException, repo: str, received: int) -> ModelError:
    """The client's own messages are long and hold addresses, so none of their text is passed on."""
    while isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, errors.HFValidationError):
        return ModelError(f"{repo!r} is neither a folder nor a Hub repo's name.", "Write it as owner/name.")
    if isinstance(error, errors.OfflineModeIsEnabled):
        return ModelError(f"{repo} is not downloaded, and HF_HUB_OFFLINE is set.", f"Unset it once, {BY_HAND}")
    if isinstance(error, errors.HfHubHTTPError):
        return _refusal(error, repo)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES, errno.EROFS):
        return ModelError(f"{repo} cannot be saved: {error.strerror}.", "Set HF_HOME to a writable folder with room.")
    if received:
        return ModelError(f"The download of {repo} was interrupted.", "Retry. The files that arrived are kept.")
    return ModelError(f"{repo} is not downloaded, and the Hub cannot be reached.", f"Connect and retry, {BY_HAND}")


def _refusal(error: errors.HfHubHTTPError, repo: str) -> ModelError:
    status = error.response.status_code
    if isinstance(error, errors.GatedRepoError):
        return ModelError(f"{repo} is gated.", "Accept its terms on huggingface.co, set HF_TOKEN and restart the lab.")
    if isinstance(error, errors.RevisionNotFoundError):
        return ModelError(f"{repo} has no such revision.", "Check the revision.")
    if status in (401, 404):
        message = f"{repo} does not exist, or is private (HTTP {status})."
        return ModelError(message, "Check the name. For a private repo, set a valid HF_TOKEN and restart the lab.")
    if status == 403:
        remedy = f"Set an HF_TOKEN that may read it, use a network that allows it, {BY_HAND}"
        return ModelError(f"The download of {repo} was refused (HTTP 403).", remedy)
    return ModelError(f"The Hub answered HTTP {status} for {repo}.", "Retry in a few minutes.")
