"""The persona survey: how much, from 1 to 7, would this person value a token?"""

from .audit import audit_probes, probe_survey
from .build import Survey, build_survey, check_size, survey_calls
from .bundle import Rows, SurveyManifest, as_parquet, find_bundle, list_bundles, read_manifest, read_rows
from .design import read_personas, read_scenarios
from .grids import HeatMaps, heat_maps

__all__ = [
    "HeatMaps",
    "Rows",
    "Survey",
    "SurveyManifest",
    "as_parquet",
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
