"""Estimates from samples or angles as one JSON file, which is also what `entropy-lab estimate --json` prints."""

from dataclasses import replace
from typing import Any

import numpy as np

from entropy_core.estimators.survey import Survey
from entropy_core.io.json_values import to_json_value
from entropy_core.io.results.encoding import CLASS_KEY
from entropy_core.io.results.layout import ResultLayout

_MAX_PRINTED_STATE_COUNT = 1000


class EstimateLayout(ResultLayout):
    def create_document(self, result: Any) -> dict[str, Any]:
        return {CLASS_KEY: None} | to_json_value(result.to_dict()) | super().create_document(result)


def abbreviate_survey(survey: Survey) -> Survey:
    """Return `survey` without the energy of each state, if there are too many to print."""
    if len(survey.sample.counts) <= _MAX_PRINTED_STATE_COUNT:
        return survey
    return replace(survey, sample=replace(survey.sample, counts=np.sort(survey.sample.counts), energies=None))
