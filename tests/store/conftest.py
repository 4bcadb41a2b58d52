import pytest


@pytest.fixture(params=["disk", "s3"])
def root(request, here):
    """A folder for a store and outputs, of each kind."""
    return request.getfixturevalue("s3") if request.param == "s3" else str(here)
