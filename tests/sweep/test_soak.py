import json
import subprocess
import sys
from pathlib import Path


def test_six_weeks_of_awkward_deliveries_and_kills_leave_one_table_and_alert_once_for_each_event():
    script = Path(__file__).parents[2] / "benchmarks" / "soak.py"
    ran = subprocess.run([sys.executable, script, "--days", "44"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    counts = json.loads(ran.stdout)
    assert (counts["other alerts"], counts["removed"], counts["promotions"], counts["rollbacks"]) == (0, 1, 3, 1)
