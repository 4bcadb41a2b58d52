"""These fail first, and with no server, when an upgrade of Prefect moves what it does not document."""

import uuid

from prefect.client.schemas.objects import FlowRun
from prefect.settings import temporary_settings

from scalegate_flows import internals


def test_a_link_leads_to_the_run():
    with temporary_settings({"ui_url": "http://127.0.0.1:4200"}):
        assert internals.link_to(run_id := uuid.uuid4()).endswith(f"/{run_id}")


def test_another_run_has_a_logger():
    run = FlowRun(flow_id=uuid.uuid4())
    assert internals.logger_of(run).extra["flow_run_id"] == str(run.id)


def test_the_queues_can_be_emptied():
    assert internals.send_queued(1) is None


def test_the_server_has_an_api():
    assert "/api" in [route.path for route in internals.server_app(with_ui=False).routes]
