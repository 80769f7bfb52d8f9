"""What must happen also when no call comes: old texts are deleted, and the webhook is told of alarms."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from ..analysis.wording import exact_percent
from ..errors import LabError
from .policy import Alarm
from .recorder import NOT_SWEPT, SWEEP_SECONDS, Recorder
from .store import PolicyStore

WEBHOOK_SECONDS = 5
_log = logging.getLogger("decisionlab")


@contextmanager
def housekeeping(recorder: Recorder) -> Iterator[None]:
    """For as long as a server runs."""
    ended = threading.Event()

    def work() -> None:
        while not ended.is_set():
            try:
                recorder.sweep()
            except LabError as error:
                _log.warning("%s %s", NOT_SWEPT, error)
            tell_webhook(recorder.policies)
            ended.wait(SWEEP_SECONDS)

    threading.Thread(target=work, name="housekeeping", daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def tell_webhook(policies: PolicyStore) -> None:
    """Post each alarm that the webhook has not taken yet."""
    if not (url := policies.settings.alarm_webhook) or not (names := policies.names()):
        return
    with suppress(Timeout, OSError), FileLock(policies.root / ".webhook.lock", timeout=2 * WEBHOOK_SECONDS):
        for name in names:
            with suppress(LabError):
                for alarm in {each.raised: each for each in policies.state(name).alarms.values()}.values():
                    if not alarm.told and _post(url.get_secret_value(), name, alarm):
                        policies.mark_told(name, alarm)


def _post(url: str, name: str, alarm: Alarm) -> bool:
    """The message holds no text of a call, no label and no question. `text` is what chat tools show."""
    import httpx

    found = f"wrong on {alarm.wrong} of {alarm.audits} audits, against a bound of {exact_percent(alarm.limit)}"
    text = f"Version {alarm.version} of the policy {name} was {found}. It defers everything until renewed or resumed."
    figures = alarm.model_dump(mode="json", include={"version", "raised", "audits", "wrong", "limit"})
    try:
        body = {"event": "alarm", "policy": name, **figures, "text": text}
        with httpx.stream("POST", url, json=body, timeout=WEBHOOK_SECONDS, follow_redirects=False) as reply:
            if reply.is_success:
                return True
            problem = f"status {reply.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        problem = type(error).__name__  # its message may hold the address, which is a secret
    _log.warning("ALARM_WEBHOOK did not take the alarm of %s (%s). A running lab tries again.", name, problem)
    return False
