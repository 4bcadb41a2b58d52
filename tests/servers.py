"""The real programs that tests start, each on loopback."""

import os
import shutil
import socket

import pytest


def program(*names, path=None):
    """The first of these programs that is installed. Without one, a test skips on a user's machine and fails in CI."""
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
