"""Ids that may be one person's though they differ, and two people's though they are equal."""

import re
import unicodedata
from pathlib import Path

import pandas as pd

from cxrflow.data.sheets.spellings import each, to_patients
from cxrflow.errors import InputError

# A header id under more of the sheet's patients than this may be an anonymiser's.
MOST_IDS = 3
_PLACEHOLDER = r"anon(ymous|ymi[sz]ed)?|unknown|none|removed|n/?a|0+|"
_NOT_WHOLE = {
    r"[\W_]+|dit+o\.?|do\.|idem|s\. ?o\.|(the )?same( .*)?|(as|see) (above|before|prev.*)": (
        "only points to another row. Write the id in every row"
    ),
    r"\d([.,]\d+)?e\+\d+": (
        "has lost digits in a spreadsheet. Format the column as text, and enter the ids again"
    ),
}
_ID_WORDS = re.compile(
    r"(?<![^/])((mrn?|p?id|pt|pat|patient|hosp|hospital|nhs|chi|urn?|no|nr|number)[\W_]*)+(?=\d)"
)
_REMARK = re.compile(
    r"(?<=\d{3}) ?[(\[].*|(?<=\w) ?[(\[].*[^\W\d_]{3}.*|(?<=\d{3})\W* [^\W\d_]{2}[^/]*"
)


def require_whole_ids(ids: pd.Series, path: Path) -> None:
    """Stop at a ditto mark or a rounded number, which would part one person and join others."""
    for pattern, problem in _NOT_WHOLE.items():
        wrong = ids[each(ids.str.lower(), re.compile(pattern).fullmatch).notna()]
        for row, id in wrong.items():
            raise InputError(
                "bad_patient_id",
                f"{path}, row {row}: the patient id {id} {problem} ({len(wrong):,} like it).",
            )


def loose(ids: pd.Series) -> pd.Series:
    """Each id without case, accents, punctuation or leading zeros: AB-0012 and ab12 give ab12."""
    return each(ids, lambda id: _unpadded(re.sub(r"[\W_]", "", _plain(id))) or id).astype(str)


def loose_by_part(ids: pd.Series) -> pd.Series:
    """As `loose`, but each number stands alone: 3-012 and 03/12 give the same."""

    def parts(id: str) -> str:
        return _unpadded(" ".join(re.findall(r"\d+|[^\W\d_]", _plain(id)))) or id

    return each(ids, parts).astype(str)


def bare(ids: pd.Series) -> pd.Series:
    """As `loose`, without a word such as MRN or a remark, and with a name's parts in order."""

    def stripped(id: str) -> str:
        id = _REMARK.sub("", _ID_WORDS.sub("", _plain(id)))
        words = re.findall(r"\w+", re.sub(r"[\u0300-\u036f]", "", id))
        is_name = not re.search(r"[\d/]", id) and any(len(word) > 2 for word in words)
        return " ".join(sorted(words)) if is_name else id

    return loose(each(ids, stripped).astype(str))


def without_placeholders(ids: pd.Series) -> pd.Series:
    """Blank what an anonymiser writes in place of an id."""
    return to_patients(ids.mask(ids.str.lower().str.fullmatch(_PLACEHOLDER), ""))


def qualify(ids: pd.Series, scopes: pd.Series, decoded: pd.Series) -> pd.Series:
    """Write `scope/id` for an id that several scopes (sites or issuers) have given out.

    An id stays one patient if any of its `decoded` radiographs has no scope, since that
    radiograph could be anyone's.
    """
    if scopes.eq("").all():
        return ids
    keys, scopes = loose(ids), loose(scopes)
    several = scopes.where(scopes.ne("")).groupby(keys).transform("nunique") > 1
    in_doubt = (scopes.eq("") & decoded).groupby(keys).transform("any")
    return ids.mask(several & ~in_doubt & scopes.ne("") & ids.ne(""), scopes + "/" + ids)


def _plain(id: str) -> str:
    if not id.isascii():
        id = re.sub(r"\d", lambda digit: str(int(digit[0])), unicodedata.normalize("NFKD", id))
    # A spreadsheet writes 12 as 12.0.
    return re.sub(r"^(\d+)[.,]00?$", r"\1", id.strip().casefold())


def _unpadded(id: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", id)
