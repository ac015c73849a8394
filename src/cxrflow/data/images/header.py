"""The fields of a DICOM header that a study uses. A name or a birth date is never one of them."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import Any

from pydicom import Dataset
from pydicom.multival import MultiValue

UNITS_IN_A_YEAR = {"": 1, "Y": 1, "M": 12, "W": 365.25 / 7, "D": 365.25}
# The two Digital X-Ray SOP classes (PS3.4 B.5).
INTENT_OF_CLASS = {
    "1.2.840.10008.5.1.4.1.1.1.1": "for presentation",
    "1.2.840.10008.5.1.4.1.1.1.1.1": "for processing",
}


def text(dataset: Dataset, keyword: str) -> str:
    """An attribute's first value, or "" if it has none."""
    value = dataset.get(keyword)
    if isinstance(value, MultiValue | list):
        value = value[0] if value else None
    return "" if value is None else str(value).strip(" \0")


def number(dataset: Dataset, keyword: str) -> float | None:
    """An attribute's first value. Some consoles write their locale's decimal comma."""
    value = float(text(dataset, keyword).replace(",", ".") or "nan")
    return value if math.isfinite(value) else None


def _date(dataset: Dataset, *keywords: str) -> date | None:
    for keyword in keywords:
        # ACR-NEMA wrote 1993.08.22.
        with suppress(ValueError):
            return date.fromisoformat(text(dataset, keyword).replace(".", ""))
    return None


def _study_date(dataset: Dataset) -> date | None:
    return _date(dataset, "StudyDate", "AcquisitionDate", "SeriesDate", "ContentDate")


def _study_time(dataset: Dataset) -> str | None:
    written = text(dataset, "StudyTime") or text(dataset, "AcquisitionTime")
    match = re.match(r"(\d\d):?(\d\d)?:?(\d\d)?", written)
    return ":".join(match.groups("00")) if match else None


def _age(dataset: Dataset) -> float | None:
    match = re.fullmatch(r"(\d{1,3}) *([YMWD]?)", text(dataset, "PatientAge").upper())
    # "000Y" is what de-identifiers write in place of an age; an infant's is in days or months.
    if match and (int(match[1]) or match[2] not in "Y"):
        return round(int(match[1]) / UNITS_IN_A_YEAR[match[2]], 2)
    born, examined = _date(dataset, "PatientBirthDate"), _study_date(dataset)
    if not (born and examined and born <= examined):
        return None
    # Whole years, or months for an infant: an exact age would give the birth date away.
    months = (examined.year - born.year) * 12 + examined.month - born.month
    months -= examined.day < born.day
    return float(months // 12) if months >= 24 else round(months / 12, 2)


def _view(dataset: Dataset) -> str:
    codes = dataset.get("ViewCodeSequence")
    coded = text(codes[0], "CodeMeaning") if codes else ""
    named = {"postero-anterior": "PA", "antero-posterior": "AP"}.get(coded.lower(), coded)
    return text(dataset, "ViewPosition") or named


def _mas(dataset: Dataset) -> float | None:
    # Exposure is an integer, too coarse for a chest's 1 to 4 mAs, so the finer fields come first.
    if micro := number(dataset, "ExposureInuAs"):
        return micro / 1000
    return number(dataset, "ExposureInmAs") or number(dataset, "Exposure")


def _presentation(dataset: Dataset) -> str | None:
    stated = text(dataset, "PresentationIntentType").lower()
    return stated or INTENT_OF_CLASS.get(text(dataset, "SOPClassUID"))


FIELDS: dict[str, Callable[[Dataset], Any]] = {
    "patient_id": lambda d: text(d, "PatientID"),
    "issuer": lambda d: text(d, "IssuerOfPatientID"),
    "sop_uid": lambda d: text(d, "SOPInstanceUID"),
    "study_uid": lambda d: text(d, "StudyInstanceUID"),
    "accession": lambda d: text(d, "AccessionNumber"),
    "vendor": lambda d: text(d, "Manufacturer"),
    "site": lambda d: text(d, "InstitutionName"),
    "view": _view,
    "body_part": lambda d: text(d, "BodyPartExamined"),
    "sex": lambda d: {"F": "F", "M": "M"}.get(text(d, "PatientSex").upper()[:1]),
    "age": _age,
    "study_date": lambda d: str(_study_date(d) or ""),
    "study_time": _study_time,
    "kvp": lambda d: number(d, "KVP"),
    "mas": _mas,
    "modality": lambda d: text(d, "Modality").upper(),
    "device": lambda d: text(d, "ManufacturerModelName"),
    "presentation": _presentation,
    "image_type": lambda d: text(d, "ImageType").lower(),
}
KEYS = (*FIELDS, "file_format")
NUMERIC_KEYS = ("age", "kvp", "mas")


def blank_header(file_format: str) -> dict[str, Any]:
    return {**dict.fromkeys(FIELDS), "file_format": file_format}


def read_header(dataset: Dataset) -> dict[str, Any]:
    header = blank_header("DICOM")
    for key, read in FIELDS.items():
        # pydicom parses on access. A malformed field is an absent one, and costs no radiograph.
        with suppress(Exception):
            value = read(dataset)
            header[key] = None if value == "" else value
    return header
