"""The three splits, by name. Every other module takes the names from here."""

from typing import Final, Literal

Split = Literal["train", "validation", "test"]
TRAIN: Final = "train"
VALIDATION: Final = "validation"
TEST: Final = "test"
SPLITS: tuple[Split, ...] = (TRAIN, VALIDATION, TEST)
"""Where a patient could go to two, the later one wins."""
HELD_OUT: tuple[Split, ...] = (VALIDATION, TEST)
# Early stopping holds some training patients back, so training needs two of a class.
FEWEST_PATIENTS = {TRAIN: 2, VALIDATION: 1, TEST: 1}
NO_FOLD: Final = 0
"""The `fold` of whoever is not cross-validated. Folds are numbered from 1."""
CROSS_VALIDATION: Final = "cross-validation"
"""What an evaluation calls its data in a study without a test set."""
