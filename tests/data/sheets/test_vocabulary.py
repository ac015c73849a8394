import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrflow.data.sheets.spellings import NO_FINDING
from cxrflow.data.sheets.vocabulary import NO, YES, is_near_miss, is_negative_of, unclear_labels

LABELS = st.sampled_from(sorted({*YES, *NO, *NO_FINDING})) | st.builds(
    str.format,
    st.sampled_from(["{}", "no {}", "non-{}", "{}+", "{}-", "{} negative", "{} positive"]),
    st.sampled_from(["tb", "covid", "covid-19", "normal", "other"]),
)


@settings(derandomize=True, max_examples=300)
@given(LABELS, LABELS)
def test_no_two_labels_are_each_the_negative_of_the_other(one, other):
    assert one == other or not (is_negative_of(one, other) and is_negative_of(other, one))


@pytest.mark.parametrize(
    "pair",
    [
        *("normal/abnormal", "typical/atypical", "sars/mers", "grade 1/grade 2", "tb+/tb-", "-1/1"),
        *("emphysema/empyema", "pneumonia/pneumothorax", "covid/non-covid", "type a/type b"),
        *("1.5/15", "left effusion/right effusion", "+/++", "stage ii/stage iii"),
    ],
)
def test_labels_that_really_differ_are_no_near_miss(pair):
    assert not is_near_miss(*pair.split("/"))


def test_a_denial_is_not_a_doubt():
    labels = ["not detectable", "no lobar pneumonia", "clear", "-1", "1", "nicht beurteilbar"]
    assert unclear_labels(labels) == ["nicht beurteilbar"]
