"""Parses the text of a Prometheus scrape."""

from prometheus_client.parser import text_string_to_metric_families


def samples_of(text):
    families = list(text_string_to_metric_families(text))
    assert len({family.name for family in families}) == len(families)
    return [sample for family in families for sample in family.samples]


def total(samples, name, **labels):
    matching = (
        s for s in samples if s.name == f"afterword_{name}" and labels.items() <= s.labels.items()
    )
    return sum(sample.value for sample in matching)
