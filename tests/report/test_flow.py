from dataclasses import replace

import pandas as pd

from cxrflow.data.cohort.flow import flow
from cxrflow.data.cohort.rules import CohortSettings
from cxrflow.report.methods import methods
from cxrflow.report.sections import cohort


def test_files_with_no_known_patient_are_not_said_to_be_the_others_patients(facts):
    rows = pd.DataFrame(
        {
            "patient_id": [f"p{n // 2}" for n in range(180)] + [""] * 653 + ["q"] * 4,
            "excluded": [""] * 180 + ["unlabelled"] * 651 + ["other_file"] * 2 + ["unused_row"] * 4,
        }
    )
    facts = replace(facts, flow=flow(rows, CohortSettings()))
    assert "Of 831 radiographs, 180 radiographs of 90 patients were used" in methods(facts)
    _, *notes = blocks = list(cohort.flow(facts))
    assert "not radiographs (6)" in notes[0]
    assert ">831 radiographs<" in str(blocks[0])
    assert ">Left out: 651 radiographs<" in str(blocks[0])
