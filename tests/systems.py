"""Marks for what Windows cannot do."""

import os

import pytest


def not_on_windows(reason):
    return pytest.mark.skipif(os.name == "nt", reason=reason)


needs_links = not_on_windows("making a link takes a privilege")
needs_any_name = not_on_windows("a name cannot hold * ? or :")
