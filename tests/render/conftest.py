import numpy as np
import pandas as pd
import pytest
from fitting import fit

NAMES = ["<img src=x>", "a|b", "$x^$ *y* [z](u) @me", "bell\x07\n]]>"]


@pytest.fixture(scope="session")
def awkward():
    """A fit and a report in which every name and label looks like markup, and every column warns."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(50, 5, (400, len(NAMES))), columns=NAMES)
    labels = ["<script>1</script>", "$\\frac$ \u6771\u4eac"]
    schema = {"columns": {"label": {"dtype": "str", "isin": [*labels, "<b>new</b>"]}}}
    fitted = fit(table.assign(label=labels * 200), name="<u>n</u>", schema=schema, drift={"reject_faults": False})
    report = fitted.check((table * 100).assign(label="<b>new</b>"))
    return fitted, report.model_copy(update={"source": "<i>batch</i>.csv"})
