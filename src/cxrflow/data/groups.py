"""Patients who share a picture are one person, as far as the split is concerned."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cxrflow.data.duplicates import find_pictures
from cxrflow.data.store import ImageStore

NO_PICTURE = -1


def with_groups(cohort: pd.DataFrame, store: ImageStore) -> pd.DataFrame:
    """Add `picture`, which copies share, and `patient_group`."""
    decoded, cohort = cohort.pixel_hash != "", cohort.assign(picture=NO_PICTURE)
    cohort.loc[decoded, "picture"] = find_pictures(store, cohort.file_hash[decoded].tolist())
    return cohort.assign(patient_group=patient_groups(cohort))


def patient_groups(rows: pd.DataFrame) -> pd.Series:
    """For each row, the smallest patient_id that shared pictures join its patient to.

    Pass excluded rows too: a lateral view filed under two ids still shows they are one person.
    """
    patient, names = pd.factorize(rows.patient_id, sort=True)
    links = ((rows.picture != NO_PICTURE) & (rows.patient_id != "")).to_numpy()
    picture, pictures = pd.factorize(rows.picture[links])
    nodes = len(names) + len(pictures)
    graph = coo_array(
        (np.ones(len(picture), dtype=bool), (patient[links], len(names) + picture)),
        shape=(nodes, nodes),
    )
    _, component = connected_components(graph, directed=False)
    # Patients are the first nodes, in order, so a component's first node is its smallest patient.
    _, first = np.unique(component, return_index=True)
    return pd.Series(names[first[component[patient]]], index=rows.index)
