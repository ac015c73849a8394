import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase as Step
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from cxrflow.data.cohort.phases import Phase
from cxrflow.data.cohort.selection import mark_unused, select
from cxrflow.data.cohort.split import COLUMNS, KINDS, SplitSettings, read_split, split_patients
from cxrflow.data.sheets.table import write_table
from cxrflow.data.splits import SPLITS
from cxrflow.errors import InputError

ARGUMENTS = {
    "patient": {},
    "vendor": {"hold_out": "agfa"},
    "site": {"hold_out": "north"},
    "date": {"test_from": "2020-04-01"},
    "column": {"column": "published_split"},
}
PHASES = st.lists(
    st.builds(
        Phase,
        name=st.just("phase"),
        sources=st.sampled_from([None, ["x"], ["y"]]),
        task=st.sampled_from([None, "multilabel"]),
        classes=st.sampled_from([None, {"a": ["a"], "b": ["b"]}, {"rest": ["*"], "c": ["c"]}]),
    )
    | st.just(Phase(name="capped", cap={"x": {"a": 20}, "y": {"b": 12}})),
    min_size=1,
    max_size=4,
)
SEEDS = st.integers(0, 2**32 - 1)
# A smaller seed is no simpler a cohort, so shrinking would only take time.
UNSHRUNK = settings(max_examples=10, phases=[Step.generate])


def split(cohort, earlier=None, **arguments):
    return split_patients(cohort, SplitSettings(**arguments), earlier=earlier)


def as_kept(rows):
    return rows[rows.excluded == ""][COLUMNS]


def tangled(cohort_of, seed, n=700):
    """Patients who span sources, vendors, sites, dates and published sides, and share pictures."""
    rng = np.random.default_rng(seed)
    picture = np.where(rng.random(n) < 0.07, rng.integers(n, size=n), np.arange(n))
    return cohort_of(
        patient_id=[f"p{p}" for p in rng.integers(n * 3 // 4, size=n)],
        picture=picture,
        source=rng.choice(["x", "y"], n),
        label=rng.choice(["a", "b", "c"], n),
        vendor=rng.choice(["GE", "Agfa", "Kodak", ""], n, p=[0.7, 0.15, 0.02, 0.13]),
        site=rng.choice(["North", "South", ""], n, p=[0.15, 0.7, 0.15]),
        study_date=rng.choice(["2020-03-31", "2020-04-01", ""], n, p=[0.7, 0.15, 0.15]),
        published_split=rng.choice(["train", "val", "test", ""], n, p=[0.6, 0.15, 0.15, 0.1]),
        excluded=rng.choice(["", "view"], n, p=[0.9, 0.1]),
    )


def run(cohort, split_settings, phases, earlier=None):
    placed = split_patients(
        cohort, split_settings, earlier=earlier, question_sources=phases[-1].sources
    )
    data, causes = zip(*(select(placed, phase, split_settings) for phase in phases), strict=True)
    return mark_unused(placed, causes, placed["mask"] != ""), data


def linked_patients(cohort):
    """Each patient's set of linked patients, worked out the slow and obvious way."""
    linked = {patient: {patient} for patient in cohort.patient_id}
    holders = {}
    for patient, picture in zip(cohort.patient_id, cohort.picture, strict=True):
        merged = linked[patient] | linked[holders.setdefault(picture, patient)]
        linked.update(dict.fromkeys(merged, merged))
    return linked


@pytest.mark.parametrize("kind", KINDS)
@UNSHRUNK
@given(seed=SEEDS, phases=PHASES, keep=st.booleans())
def test_no_patient_or_picture_is_in_two_splits(cohort_of, kind, seed, phases, keep):
    cohort = tangled(cohort_of, seed)
    earlier = None
    if keep:
        # An earlier split of some of the data, made before any of its duplicates were known.
        some = cohort.sample(frac=0.4, random_state=seed)
        earlier = as_kept(split(some.assign(patient_group=some.patient_id)))
    split_settings = SplitSettings(kind=kind, seed=seed, **ARGUMENTS[kind])
    rows, data = run(cohort, split_settings, phases, earlier)

    used = pd.concat([phase.rows for phase in data])
    person = used.patient_id.map({p: min(linked) for p, linked in linked_patients(cohort).items()})
    for key in (used.patient_id, used.picture, person):
        assert used.split.groupby(key.to_numpy()).nunique().max() == 1
    assert set(used.split) == set(SPLITS)
    assert all(phase.rows.picture.is_unique for phase in data)
    assert set(used.image_id) == set(rows.image_id[rows.excluded == ""])
    assert len(rows) == len(cohort)
    held = {
        "vendor": used.vendor == "Agfa",
        "site": used.site == "North",
        "date": used.study_date == "2020-04-01",
        "column": used.published_split == "test",
    }
    if kind in held:
        assert set(used.split[held[kind]]) == {"test"}
    if kind in ("vendor", "site"):
        tested = data[-1].of_split("test").rows
        assert set(tested[kind].str.lower()) == {ARGUMENTS[kind]["hold_out"]}
    if keep:
        before = used.patient_id.map(earlier.groupby("patient_id").split.first())
        assert (before.isna() | (before == used.split)).all()


@UNSHRUNK
@given(seed=SEEDS, kind=st.sampled_from(list(KINDS)), phases=PHASES)
def test_the_split_does_not_depend_on_row_order(cohort_of, seed, kind, phases):
    cohort = tangled(cohort_of, seed)
    shuffled = cohort_of(**cohort.sample(frac=1, random_state=seed).reset_index(drop=True))
    split_settings = SplitSettings(kind=kind, **ARGUMENTS[kind])
    (_, one), (_, other) = (run(rows, split_settings, phases) for rows in (cohort, shuffled))
    for a, b in zip(one, other, strict=True):
        pd.testing.assert_frame_equal(a.rows, b.rows)


@UNSHRUNK
@given(seed=SEEDS, kind=st.sampled_from(list(KINDS)), phases=PHASES)
def test_with_the_split_kept_test_labels_change_nothing_else(cohort_of, seed, kind, phases):
    cohort = tangled(cohort_of, seed)
    split_settings = SplitSettings(kind=kind, **ARGUMENTS[kind])
    rows, before = run(cohort, split_settings, phases)
    tested = (rows.split == "test") & (rows.excluded == "")
    labels = np.random.default_rng(seed).choice(["a", "b", "c", "new", "a|new"], len(cohort))
    changed = cohort.assign(label=cohort.label.mask(tested, labels))
    _, after = run(changed, split_settings, phases, as_kept(rows))
    for a, b in zip(before, after, strict=True):
        assert (a.task, a.classes) == (b.task, b.classes)
        for side in ("train", "validation"):
            pd.testing.assert_frame_equal(a.of_split(side).rows, b.of_split(side).rows)


@given(seed=SEEDS, size=st.integers(1, 40), kind=st.sampled_from(list(KINDS)), phases=PHASES)
def test_a_tiny_cohort_is_split_or_gets_a_message(cohort_of, seed, size, kind, phases):
    cohort = tangled(cohort_of, seed).head(size)
    cohort.loc[0, "excluded"] = ""
    try:
        _, data = run(cohort, SplitSettings(kind=kind, **ARGUMENTS[kind]), phases)
    except InputError as error:
        causes = ("unknown_", "uncertain_", "too_few_patients", "one_class", "empty_test")
        assert error.cause.startswith(causes)
    else:
        assert all(set(phase.rows.split) == set(SPLITS) for phase in data)


def test_each_label_within_each_vendor_gets_its_share(cohort_of):
    cohort = cohort_of(label=["a"] * 200 + ["b"] * 40, vendor=["GE", "GE", "GE", "Agfa"] * 60)
    counts = pd.crosstab([cohort.label, cohort.vendor], split(cohort).split)[list(SPLITS)]
    assert counts.to_numpy().tolist() == [[35, 5, 10], [105, 15, 30], [7, 1, 2], [21, 3, 6]]


def test_four_patients_of_a_class_are_enough(cohort_of):
    rows = split(cohort_of(label=["a"] * 37 + ["b"] * 4))
    assert sorted(rows.split[rows.label == "b"]) == ["test", "train", "train", "validation"]


def test_another_seed_draws_other_patients(cohort_of):
    cohort = cohort_of(label=["a", "b"] * 50)
    assert (split(cohort).split != split(cohort, seed=1).split).sum() > 20


def test_a_patient_with_any_image_from_a_minor_vendor_goes_to_test_whole(cohort_of):
    cohort = cohort_of(
        patient_id=[f"p{n % 100}" for n in range(104)], vendor=["GE"] * 100 + ["Kodak"] * 4
    )
    rows = split(cohort)
    assert set(rows.split[rows.patient_id.isin(["p0", "p1", "p2", "p3"])]) == {"test"}


def test_only_the_held_out_vendors_patients_are_in_test(cohort_of):
    rows = split(
        cohort_of(vendor=["GE"] * 40 + ["Agfa"] * 9 + [""]), kind="vendor", hold_out="AGFA"
    )
    assert list(rows.split == "test") == [False] * 40 + [True] * 9 + [False]


def test_a_source_for_pretraining_only_gets_a_test_side_under_any_kind(cohort_of):
    cohort = cohort_of(source=["public"] * 50 + ["own"] * 50, site=[""] * 50 + ["A", "B"] * 25)
    rows = split_patients(
        cohort, SplitSettings(kind="site", hold_out="B"), question_sources=["own"]
    )
    assert rows.site[rows.split == "test"].value_counts().to_dict() == {"B": 25, "": 10}


def test_a_column_is_followed_and_a_patient_on_both_sides_is_dropped_from_training(cohort_of):
    sides = ["Train"] * 17 + ["val"] * 2 + ["test"] * 2
    cohort = cohort_of(patient_id=[f"p{n % 20}" for n in range(21)], published_split=sides)
    rows = split(cohort, kind="column", column="Published Split")
    assert list(rows.split) == [""] + ["train"] * 16 + ["validation"] * 2 + ["test"] * 2
    assert list(rows.excluded) == ["on_two_sides"] + [""] * 20


def test_a_token_validation_side_is_topped_up_from_training(cohort_of):
    cohort = cohort_of(published_split=["train"] * 100 + ["val"] + ["test"] * 9)
    counts = split(cohort, kind="column", column="published_split").split.value_counts()
    assert counts.to_dict() == {"train": 90, "validation": 11, "test": 9}


def test_kept_placements_hold_through_the_file_when_data_is_added(cohort_of, tmp_path):
    cohort = cohort_of(patient_id=[f"{n % 150:03}" for n in range(200)])
    first = split(cohort[:100])
    write_table(first[COLUMNS], tmp_path / "kept.csv")
    rows = split(cohort, read_split(tmp_path / "kept.csv"), seed=7)
    assert list(rows.split[:100]) == list(first.split)
    assert list(rows.split[150:]) == list(first.split[:50])
    assert rows.split[100:150].value_counts().tolist() == [35, 10, 5]


def test_a_training_patient_newly_linked_to_a_test_patient_is_excluded(cohort_of):
    earlier = as_kept(cohort_of(patient_id=["a", "b", "c"], split=["train", "test", "train"]))
    rows = split(cohort_of(patient_id=["a", "b", "c", "a"], picture=[0, 1, 2, 1]), earlier)
    assert list(rows.excluded) == ["on_two_sides", "", "", "on_two_sides"]
    assert list(rows.split) == ["", "test", "train", ""]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "vendor", "hold_out": "Afga"}, 'Did you mean "agfa"'),
        ({"kind": "site", "hold_out": "North"}, "no site at all"),
        ({"kind": "date", "test_from": "2030-01-01"}, "no radiograph of the cohort to test"),
        ({"kind": "column", "column": "folds"}, 'Did you mean "fold"'),
        ({"kind": "column", "column": "fold"}, 'at i0001: "3" is not a split'),
    ],
)
def test_a_split_that_the_data_cannot_give_is_refused(cohort_of, arguments, message):
    with pytest.raises(InputError, match=message):
        split(cohort_of(vendor=["Agfa", "GE"], fold=["test", "3"]), **arguments)


def test_another_studys_split_is_refused(cohort_of):
    earlier = as_kept(cohort_of(image_id=["z"], patient_id=["z"], split=["test"]))
    with pytest.raises(InputError, match="names no patient"):
        split(cohort_of(label=["a", "b"]), earlier)


@pytest.mark.parametrize(
    "arguments", [{"kind": "site"}, {"hold_out": "GE"}, {"test": 0.6, "validation": 0.4}]
)
def test_settings_that_do_not_fit_together_are_refused(arguments):
    with pytest.raises(ValidationError):
        SplitSettings(**arguments)


def test_annotated_patients_go_to_test_whole():
    patients = [f"p{number // 2}" for number in range(80)]
    rows = pd.DataFrame(
        {"patient_id": patients, "patient_group": patients, "label": ["a", "b"] * 40}
    )
    rows = rows.assign(image_id=rows.index.astype(str), source="s", vendor="", excluded="")
    annotated = {str(number) for number in range(0, 40, 2)}
    placed = split_patients(
        rows.assign(file_hash=rows.image_id), SplitSettings(), annotated=annotated
    )
    assert set(placed.split[:40]) == {"test"}
    assert set(placed.split[40:]) == {"train", "validation", "test"}
