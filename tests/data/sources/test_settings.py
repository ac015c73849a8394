import pytest
from pydantic import ValidationError

from cxrflow.data.sources.settings import Source


@pytest.mark.parametrize("pattern", ["(a", "(a){99999999999}", "(" * 2000 + ")" * 2000], ids=len)
def test_a_pattern_that_cannot_be_compiled_is_refused(pattern):
    with pytest.raises(ValidationError, match="not a regular expression"):
        Source(path=".", patient_pattern=pattern)
