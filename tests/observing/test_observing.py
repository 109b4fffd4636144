import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from afterword.config.settings import load_settings
from tests.support.api import turn
from tests.support.metrics import samples_of, total
from tests.support.providers import Http
from tests.support.service import eventually
from tests.support.web import web_server

ALERTS = Path(__file__).parents[2] / "deploy" / "prometheus" / "alerts.yml"
TRACE = "0af7651916cd43dd8448eb211c80319c"


@contextmanager
def collector():
    """Takes OTLP over HTTP. Gives its URL, and each request's path, headers and body."""
    heard = []

    def answer(call, body):
        heard.append((call.path, call.headers, body))
        call.send_response(200)
        call.end_headers()

    with web_server(answer) as url:
        yield url, heard


def test_server_and_worker_give_metrics_logs_and_traces_without_a_users_text(service, provider):
    provider.replies(Http(400, {"error": {"message": "walrus is refused"}}))
    with collector() as (url, heard):
        llm = {"LLM_PROVIDER": "openai", "LLM_URL": provider.url, "LLM_IDLE_SECONDS": "0"}
        variables = {"LOG_FORMAT": "json", "LOG_LEVEL": "debug", "SWEEP_INTERVAL_SECONDS": "0.5"}
        variables |= {"OTLP_URL": url, "LOGFIRE_TOKEN": "pylf_v1_eu_abc", **llm}
        theirs = {"OTEL_EXPORTER_OTLP_HEADERS": "x-company=secret"}
        service.start(**{f"AFTERWORD_{name}": value for name, value in variables.items()}, **theirs)
        mine = {"user_id": "walrus", "project": "walrus"}
        service.post(
            "/ingest", session_id="walrus", turns=[turn(1, "Our walrus is Redis.")], **mine
        )
        caller = {"traceparent": f"00-{TRACE}-b7ad6b7169203331-01"}
        service.http.post(
            "/recall", json={"query": "walrus", "effort": "deep"} | mine, headers=caller
        )
        service.http.get("/api/list/walrus?walrus=1")
        service.http.request("PATCH", "/walrus")

        def scraped():
            samples = samples_of(text := service.http.get("/metrics").text)
            swept = total(samples, "upkeep_seconds_count", task="sweep", process="worker")
            return swept and total(samples, "queue_jobs", kind="read", state="failed") and text

        samples = samples_of(metrics := eventually(scraped))
        service.run("stop")

    stages = {s.labels["stage"] for s in samples if s.name == "afterword_recall_stage_seconds_sum"}
    assert stages >= {"embed", "words", "meaning", "context", "fuse", "rerank", "serve"}
    assert total(samples, "job_step_seconds_count", kind="extract", outcome="ok", process="worker")
    assert total(samples, "provider_call_seconds_count", role="llm", outcome="error")
    assert total(samples, "requests_total", method="other", route="none") == 1
    assert (total(samples, "worker_up"), total(samples, "broken_indexes")) == (1, 0)
    assert set(re.findall(r"afterword_\w+", ALERTS.read_text())) <= {s.name for s in samples}

    log = (service.home / "server.log").read_text()
    lines = [json.loads(line) for line in log.splitlines() if "is listening on" not in line]
    [recall] = [line for line in lines if line.get("route") == "/recall"]
    assert (recall["status"], recall["process"], recall["trace_id"]) == (200, "server", TRACE)
    assert any(line["level"] == "error" and line.get("kind") == "read" for line in lines)

    sent = [ExportTraceServiceRequest.FromString(body).resource_spans[0] for *_, body in heard]
    spans = [span for resource in sent for span in resource.scope_spans[0].spans]
    assert {"POST /recall", "recall_stage embed"} <= {
        s.name for s in spans if s.trace_id.hex() == TRACE
    }
    assert {"job_step read", "provider_call llm", "upkeep sweep"} <= {span.name for span in spans}
    assert {(path, h["authorization"], h["x-company"]) for path, h, _ in heard} == {
        ("/v1/traces", "pylf_v1_eu_abc", None)
    }
    assert "walrus" not in (metrics + log + str(sent)).lower()


async def test_the_queue_has_a_depth_and_an_age_by_kind(api):
    await api.ingest(turn(1, "one"), turn(2, "two"))
    await api.sql("UPDATE jobs SET run_at = now() - interval '1 hour' WHERE kind = 'embed'")
    samples = samples_of((await api.http.get("/metrics")).text)
    assert (total(samples, "queue_jobs", kind="embed"), total(samples, "jobs")) == (2, 4)
    assert total(samples, "queue_oldest_seconds", kind="embed") // 3600 == 1
    await api.drain()
    assert not total(samples_of((await api.http.get("/metrics")).text), "queue_oldest_seconds")


@pytest.mark.parametrize(
    ("given", "place"),
    [
        ({}, None),
        ({"logfire_token": "pylf_v1_eu_a"}, "https://logfire-eu.pydantic.dev/v1/traces"),
        ({"logfire_token": "older"}, "https://logfire-us.pydantic.dev/v1/traces"),
        ({"otlp_url": "127.0.0.1:4318/v1/traces/"}, "http://127.0.0.1:4318/v1/traces"),
    ],
)
def test_only_our_own_settings_turn_traces_on(monkeypatch, given, place):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
    monkeypatch.setenv("LOGFIRE_TOKEN", "another program's")
    assert (load_settings(**given).trace_collector or [None])[0] == place
