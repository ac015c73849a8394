"""One id for two people: separated by site or issuer where that is known, or else a stop."""

from collections.abc import Collection, Mapping

import pandas as pd

from cxrflow.data.sheets.causes import exclude
from cxrflow.data.sheets.patient_ids import loose, qualify
from cxrflow.data.sheets.spellings import merge_sites
from cxrflow.data.sources.settings import Source

EVERY_ID = "*"
# Years. Ages are rounded, or counted from a year of birth.
AGE_TOLERANCE = 2
LONGEST_FOLLOW_UP = 25
# De-identified data gives everyone older this age.
AGE_CEILING = 89
CHOICES = (
    "If a cell is mistyped, correct it. If each site or source numbers its own patients, set "
    "`ids_per_site: true` under each source in params.yaml. If an anonymiser wrote the id, give "
    "the true ones in a sheet or with `patient_pattern`. If it is one patient, list the id under "
    f'the source: `confirmed_patients: ["ID"]`, or ["{EVERY_ID}"] for all. For init, check and '
    "external these are --ids-per-site, --patient-pattern and --confirm-patient."
)


def sites_of(rows: pd.DataFrame, name: str, source: Source) -> pd.Series:
    """The site within which each row's id holds, or "" if it holds everywhere."""
    if not source.ids_per_site:
        return pd.Series("", rows.index, dtype=str)
    sites = merge_sites(rows["site"]).astype(str)
    return sites if sites.ne("").any() else pd.Series(name, rows.index, dtype=str)


def separate_patients(rows: pd.DataFrame, sources: Mapping[str, Source]) -> pd.DataFrame:
    """The rows of all sources, with an id of their own for people who only share a number."""
    scopes = []
    for name, own in rows.groupby("source"):
        source = sources[str(name)]
        by_path = own["patient_id"].eq(own["image_id"]) & source.one_image_per_patient
        scopes.append(sites_of(own, str(name), source).mask(by_path, str(name)))
    sites, decoded = pd.concat(scopes).reindex(rows.index), rows["pixel_hash"].ne("")
    # An issuer vouches for the header's id, and not for a pseudonym in the sheet.
    of_header = loose(rows["patient_id"]).eq(loose(rows["header_id"]))
    issuers = {"header_id": rows["issuer"], "patient_id": rows["issuer"].where(of_header, "")}
    separate = {
        column: qualify(qualify(rows[column], issuer, decoded), sites, decoded)
        for column, issuer in issuers.items()
    }
    of_one_row = separate["patient_id"].groupby([rows["source"], rows["row"], rows["patient_id"]])
    ambiguous = of_one_row.transform("nunique") > 1
    detail = rows["listed_as"] + ": its row of the sheet names an id that several sites or issuers "
    rows = rows.assign(**separate).drop(columns="issuer")
    exclude(rows, ambiguous, "unmatched_row", detail + "gave out. Name each file or accession.")
    return rows


def exclude_shared_ids(
    rows: pd.DataFrame, sources: Mapping[str, Source], public: Collection[str]
) -> None:
    """Exclude each id with two sexes or impossible ages. `public` sources cannot be mended."""
    own = rows[rows["excluded"].eq("") & ~rows["source"].isin(public)]
    own = own[own["patient_id"].duplicated(keep=False)]
    confirmed = [id for source in sources.values() for id in source.confirmed_patients]
    trusted = [name for name, source in sources.items() if EVERY_ID in source.confirmed_patients]
    settled = loose(own["patient_id"]).isin(loose(pd.Series(confirmed, dtype=str)))
    settled |= own["source"].isin(trusted).groupby(own["patient_id"]).transform("all")
    own = own[~settled]
    for what, pairs in {
        "two sexes": _extremes(own, own["sex"].map({"F": 0, "M": 1}), 0),
        "ages that one person cannot have": _impossible_ages(own),
    }.items():
        details = {
            id: f'Patient id "{id}" has {what}: {_describe(own, one)} and {_describe(own, other)}.'
            for id, (one, other) in pairs.items()
        }
        detail = own["patient_id"].map(details).reindex(rows.index)
        exclude(rows, detail.notna(), "shared_id", detail.astype(str) + f" {CHOICES}")


def _impossible_ages(rows: pd.DataFrame) -> dict[str, tuple[int, int]]:
    age, patient = rows["age"], rows["patient_id"]
    day = pd.to_datetime(rows["study_date"], errors="coerce")
    born = day.dt.year + day.dt.day_of_year / 366 - age
    # A sheet may give one age, at enrolment, for examinations that are years apart.
    varies = patient.isin(_extremes(rows, age, AGE_TOLERANCE))
    undated = (age.notna() & day.isna()).groupby(patient).transform("any")
    earliest = born.where(age < AGE_CEILING).groupby(patient).transform("min")
    too_old = age.ge(AGE_CEILING) & born.ge(earliest)
    by_date = _extremes(rows, born.where(varies & ~too_old), AGE_TOLERANCE)
    return _extremes(rows, age.where(undated), LONGEST_FOLLOW_UP) | by_date


def _extremes(rows: pd.DataFrame, values: pd.Series, allowed: float) -> dict[str, tuple[int, int]]:
    """For each patient whose values span more than `allowed`, the rows of the least and most."""
    known = values.dropna().astype(float)
    by_patient = known.groupby(rows["patient_id"].loc[known.index])
    apart = by_patient.max() - by_patient.min() > allowed
    ends = zip(by_patient.idxmin()[apart], by_patient.idxmax()[apart], strict=True)
    return dict(zip(apart.index[apart], ends, strict=True))


def _describe(rows: pd.DataFrame, at: int) -> str:
    row = rows.loc[at]
    age = "" if pd.isna(row["age"]) else f"age {row['age']:g}"
    place = "" if pd.isna(row["row"]) else f"row {row['row']}"
    facts = filter(None, (place, row["sex"], age, row["study_date"], row["site"]))
    return f"{row['listed_as']} ({', '.join(facts)})"
