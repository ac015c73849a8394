"""Patients who may be one person are one person, as far as the split is concerned."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cxrflow.data.duplicates import find_pictures
from cxrflow.data.sheets.patient_ids import (
    MOST_IDS,
    bare,
    loose,
    loose_by_part,
    without_placeholders,
)
from cxrflow.data.store import ImageStore

NO_PICTURE = -1
# A value that more of the patient ids share than this, and than MOST_IDS, is an anonymiser's.
LARGEST_SHARE = 0.2


def with_groups(cohort: pd.DataFrame, store: ImageStore) -> pd.DataFrame:
    """Add `picture`, which copies share, and `patient_group`."""
    decoded, cohort = cohort.pixel_hash != "", cohort.assign(picture=NO_PICTURE)
    cohort.loc[decoded, "picture"] = find_pictures(store, cohort.file_hash[decoded].tolist())
    return cohort.assign(patient_group=patient_groups(cohort))


def patient_groups(rows: pd.DataFrame) -> pd.Series:
    """For each row, the smallest patient_id that any chain of links joins its patient to.

    Pass excluded rows too: a lateral view filed under two ids still shows they are one person.
    """
    patient, names = pd.factorize(rows.patient_id, sort=True)
    nodes, edges = len(names), []
    for values in _links(rows):
        link, distinct = pd.factorize(values.where(rows.patient_id != ""))
        edges.append(np.stack([patient, nodes + link])[:, link >= 0])
        nodes += len(distinct)
    ends = np.hstack(edges)
    graph = coo_array((np.ones(ends.shape[1], dtype=bool), tuple(ends)), shape=(nodes, nodes))
    _, component = connected_components(graph, directed=False)
    # Patients are the first nodes, in order, so a component's first node is its smallest patient.
    _, first = np.unique(component, return_index=True)
    return pd.Series(names[first[component[patient]]], index=rows.index)


def _links(rows: pd.DataFrame) -> Iterator[pd.Series]:
    """Columns in which equal values join two patients, and NaN joins nobody."""
    yield rows.picture.where(rows.picture != NO_PICTURE)
    yield loose(rows.patient_id)
    yield loose_by_part(rows.patient_id)
    text = rows.reindex(
        columns=["header_id", "study_uid", "accession", "source", "site", "sex"], fill_value=""
    )
    accession = without_placeholders(text.accession)
    # Each hospital counts its own accessions.
    accession = (text.source + "/" + text.site + "/" + accession).where(accession != "", "")
    study_uid = without_placeholders(text.study_uid)
    for values in (bare(rows.patient_id), loose(text.header_id), study_uid, accession):
        ids = rows.patient_id.groupby(values).transform("nunique")
        sexes = text.sex.where(text.sex != "").groupby(values).transform("nunique")
        many_people = (ids > LARGEST_SHARE * rows.patient_id.nunique()) | (sexes > 1)
        yield values.where((values != "") & ~(many_people & (ids > MOST_IDS)))
