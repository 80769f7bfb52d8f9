"""Policies' counts and conditions in Prometheus's text format. They cover every process that answers."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ..errors import NotFound
from ..lab import Lab
from .evidence import tallies
from .status import PolicyHealth, health
from .traffic import Traffic

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_LATEST_VERSIONS = 3  # and the one in use, which bounds the number of series
_LABEL_CHARS = 100


def metrics(lab: Lab, traffic: Traffic) -> bytes:
    return generate_latest(_Policies(lab, traffic))


class _Policies(Collector):
    def __init__(self, lab: Lab, traffic: Traffic) -> None:
        self._lab, self._traffic = lab, traffic

    def collect(self) -> Iterator[Metric]:
        labels = ["policy", "version", "question", "label", "action"]
        answers = CounterMetricFamily("decisionlab_answers", "Answers given.", labels=labels)
        gauges = {
            name: GaugeMetricFamily(f"decisionlab_{name}", meaning, labels=["policy"])
            for name, meaning in {
                "policy_version": "The version in use.",
                "policy_acting": "1 if the policy can act, and 0 if it defers or fails on everything.",
                "policy_alarm": "1 if an alarm has stopped the policy.",
                "policy_shift_warnings": "How many signs of a shift its latest answers show.",
                "audits_waiting": "Audits of the version in use that have no label yet.",
                "audits_labelled": "Acted-on answers of the version in use, among its latest audits.",
                "audits_wrong": "Those of them that were wrong, skipped or passed over.",
            }.items()
        }
        for name in self._traffic.policies.names():
            try:
                found = health(self._lab, self._traffic, name)
            except NotFound:  # deleted just now
                continue
            for series, count in self._counts(found).items():
                answers.add_metric([name, *series], count)
            for gauge, value in self._values(found).items():
                gauges[gauge].add_metric([name], value)
        yield from (answers, *gauges.values())

    def _counts(self, found: PolicyHealth) -> Counter[tuple[str, ...]]:
        shown = {found.in_use, *(each.version for each in found.versions[-_LATEST_VERSIONS:])}
        counts: Counter[tuple[str, ...]] = Counter()
        for version, (question, label, action), answers in self._traffic.totals(found.name):
            if version in shown:
                done = "act" if action == "act" else "defer"
                counts[str(version), question[:_LABEL_CHARS], label[:_LABEL_CHARS], done] += answers
        return counts

    def _values(self, found: PolicyHealth) -> dict[str, float]:
        values: dict[str, float] = {
            "policy_version": found.in_use or 0,
            "policy_acting": found.problem is None,
            "policy_alarm": any(each.stopped for each in found.versions if each.version == found.in_use),
            "policy_shift_warnings": len(found.warnings),
            "audits_waiting": found.audits_waiting,
        }
        if found.condition != "damaged":
            audited = tallies(self._traffic, self._traffic.policies.get(found.name))
            main = [each for each in audited if not each.protects and each.source == audited[0].source]
            values["audits_labelled"] = sum(each.audits + each.unknown for each in main)
            values["audits_wrong"] = sum(each.wrong + each.unknown for each in main)
        return values
