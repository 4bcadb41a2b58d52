import json
import subprocess
import sys
from pathlib import Path


def test_kills_a_full_disk_and_a_read_only_store_leave_nothing_partial_and_a_rerun_mends_all():
    script = Path(__file__).with_name("crashes.py")
    ran = subprocess.run([sys.executable, script, "12"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert sum(json.loads(ran.stdout).values()) == 24
