"""One spelling for each label, vendor, site, view, sex and age."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from cxrflow.data.sheets.numbers import NO_VALUE, NUMBER

UNKNOWN = NO_VALUE | {"unknown", "unk", "missing", "not known", "not recorded", "not available"}
UNKNOWN |= {"n.a.", "n.a", "n. a.", "n.k.", "k.a."}
NO_LABEL = UNKNOWN | {
    *("todo", "tbd", "pending", "unlabelled", "unlabeled", "not done", "not tested", "not read"),
    *("invalid", "inconclusive", "cancelled", "canceled"),
    *("#value!", "#ref!", "#name?", "#div/0!"),
}
NO_PATIENT = NO_LABEL | {"none", "anon", "anonymous", "anonymised", "anonymized", "removed"}
NO_FINDING = frozenset(
    {"no finding", "no findings", "no_finding", "none", "normal", "negative", "healthy"}
    | {"clear", "unremarkable", "nad", "no abnormality", "no acute finding", "no acute findings"}
    | {"no disease", "control", "controls", "normals"}
)
"""Labels that name no class where a radiograph can have several."""
VENDORS = {
    "Agfa": r"agfa",
    "Canon": r"canon",
    "Carestream": r"care ?stream",
    "Fujifilm": r"fuji",
    "GE": r"(ge|g e|gems|gehc|gehealthcare|general electric)\b",
    "Hologic": r"hologic",
    "Kodak": r"(eastman )?kodak",
    "Konica Minolta": r"konica",
    "Philips": r"(koninklijke |royal )?philips",
    "Samsung": r"samsung",
    "Shimadzu": r"shimadzu",
    "Siemens": r"siemens",
    "Toshiba": r"toshiba",
}
VIEWS = {
    "PA": r"\b(p ?a|poster(o|ior) ?anterior)\b",
    "AP": r"\b(a ?ps?|anter(o|ior) ?posterior)\b",
    "lateral": r"^l$|\b(ll|rl|lat|lateral)\b",
}
SEXES = {
    **dict.fromkeys(("f", "female", "woman", "w", "weiblich", "femme", "femenino", "女"), "F"),
    **dict.fromkeys(("m", "male", "man", "männlich", "homme", "masculino", "男"), "M"),
}
OLDEST = 125
_YEARS_IN = {"y": 1, "m": 1 / 12, "w": 7 / 365.25, "d": 1 / 365.25}
_AGE_PART = r"(\d+(?:\.\d+)?) ?(y(?:ears?|rs?|/?o)?|m(?:onths?|os?)?|w(?:eeks?|ks?)?|d(?:ays?)?)"
_COMPANY = r"\b(inc|ltd|llc|gmbh|ag|co|corp|corporation|company|healthcare|medical|systems?)\b"


def each(column: pd.Series, spell: Callable[[str], Any]) -> pd.Series:
    """Apply `spell` once to each distinct cell."""
    return column.map({cell: spell(cell) for cell in column.unique()}).astype(object)


def to_labels(column: pd.Series, values: Mapping[str, str]) -> pd.Series:
    """Lower-case labels, several joined by `|`, after the user's `values`; "" for unlabelled."""
    # A dash is a blank, except beside a plus.
    known = {"-": "-"} if column.eq("+").any() else {}
    known |= {clean_label(value): clean_label(label) for value, label in values.items()}
    cells = {clean_label(cell) for cell in column.unique()}
    # A comma may be part of a label. It joins labels if some cell's parts all occur alone too.
    alone = cells | known.keys()
    commas_join = any(len(own) > 1 and alone.issuperset(own) for own in map(_at_commas, cells))

    def parts_of(cell: str) -> list[str]:
        if (whole := clean_label(cell)) in known:
            return [whole]
        if commas_join and "|" not in cell and alone.intersection(_at_commas(whole)) - {whole}:
            return _list_items(cell) or _at_commas(whole)
        return _list_items(cell) or cell.split("|")

    def spell(cell: str) -> str:
        parts = map(clean_label, parts_of(cell))
        labels = (known.get(part, "" if part in NO_LABEL else part) for part in parts)
        return "|".join(sorted(set(filter(None, labels))))

    return each(column, spell)


def to_patients(column: pd.Series) -> pd.Series:
    """Patient ids, with "" for words such as NA, which would make many people one."""
    return column.mask(column.str.lower().isin(NO_PATIENT), "")


def clean_label(text: str) -> str:
    words = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", words)


def to_view(cell: str) -> str:
    words = _words(cell)
    found = [view for view, pattern in VIEWS.items() if re.search(pattern, words)]
    return found[0] if len(found) == 1 else "" if cell.lower() in UNKNOWN else cell


def to_sex(cell: str) -> str:
    return SEXES.get(_words(cell), "")


def to_age(cell: str) -> float:
    """Years: NaN where no age is given, and infinity where the cell cannot be one."""
    text = unicodedata.normalize("NFKC", cell).lower().removesuffix(" old")
    if text in UNKNOWN:
        return math.nan
    if re.fullmatch(r"> ?89|(>=|≥|>) ?90|90 ?\+", text):  # How de-identified sheets write the old.
        return 90.0
    text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    if re.fullmatch(NUMBER, text):
        years = float(text.replace(",", "."))
    elif re.fullmatch(rf"(?:{_AGE_PART}[ ,.]*){{1,3}}", text):
        years = sum(float(n) * _YEARS_IN[unit[0]] for n, unit in re.findall(_AGE_PART, text))
    else:
        return math.inf
    return years if 0 <= years <= OLDEST else math.inf


def merge_vendors(column: pd.Series) -> pd.Series:
    def maker(cell: str) -> str:
        words = _words(cell)
        return next((name for name, start in VENDORS.items() if re.match(start, words)), cell)

    return _merge(each(column, maker), lambda cell: re.sub(_COMPANY, "", _words(cell)))


def merge_sites(column: pd.Series) -> pd.Series:
    return _merge(column, _words)


def _merge(column: pd.Series, key: Callable[[str], str]) -> pd.Series:
    """Give cells with one key the shortest of their spellings, so that row order plays no part."""
    spellings: dict[str, str] = {}
    merged = {
        cell: spellings.setdefault(" ".join(key(cell).split()) or cell, cell)
        for cell in sorted(column.unique(), key=lambda cell: (len(cell), cell))
    }
    return each(column, lambda cell: "" if cell.lower() in UNKNOWN else merged[cell])


def _words(cell: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", cell).casefold()))


def _at_commas(cell: str) -> list[str]:
    return [part.strip() for part in re.split("[,;]", cell)]


def _list_items(cell: str) -> list[str]:
    """The labels of a list as Python, NumPy, R or JSON writes it; none if the cell is no list."""
    with suppress(ValueError, RecursionError):
        if isinstance(items := json.loads(cell), list) and all(isinstance(i, str) for i in items):
            return items or [""]
    if not (match := re.fullmatch(r"(?s)\[(.*)\]|\{(.*)\}|c?\((\s*['\"].*)\)", cell)):
        return []
    inner = match[match.lastindex or 0]
    if quoted := re.findall(r"'([^']*)'|\"([^\"]*)\"", inner):
        return [single or double for single, double in quoted]
    # [0, 1, 0] is not the labels 0 and 1.
    return _at_commas(inner) if re.search(r"[^\W\d]", inner) else []


def labels_in(column: pd.Series) -> set[str]:
    """Every label in a column whose cells may join several."""
    return {label for cell in column.unique() for label in cell.split("|") if label}


def has_label(column: pd.Series, labels: Iterable[str]) -> pd.Series:
    wanted = {label.lower() for label in labels}
    return column.isin([cell for cell in column.unique() if wanted.intersection(cell.split("|"))])
