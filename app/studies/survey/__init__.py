"""The persona survey: how much, from 1 to 7, would this person value a token?"""

from .audit import audit_probes, probe_survey
from .build import Survey, build_survey, check_size, heat_maps, survey_calls
from .bundle import find_bundle, list_bundles, read_manifest, read_rows
from .design import read_personas, read_scenarios

__all__ = [
    "Survey",
    "audit_probes",
    "build_survey",
    "check_size",
    "find_bundle",
    "heat_maps",
    "list_bundles",
    "probe_survey",
    "read_manifest",
    "read_personas",
    "read_rows",
    "read_scenarios",
    "survey_calls",
]
