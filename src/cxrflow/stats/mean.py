"""The mean of a figure that each image has, such as Dice."""

import numpy as np
from scipy import special

from cxrflow.stats.estimate import Estimate, Ints


def clustered_mean(values: np.ndarray, patients: Ints) -> Estimate:
    """Student's interval from the patients' summed residuals, for values between 0 and 1."""
    mean = float(values.mean())
    residuals = np.bincount(patients, values - mean)
    count = len(residuals)
    error = np.sqrt(count / (count - 1) * residuals @ residuals) / len(values)
    margin = float(special.stdtrit(count - 1, 0.975) * error)
    return Estimate(mean, max(mean - margin, 0.0), min(mean + margin, 1.0))
