"""metrics.md: the metrics that a host gives, with their help texts."""

from collections.abc import Iterator

from prometheus_client import Metric

from roboarc.service.metrics import Metrics

from .host import read_from_a_host
from .markdown import GENERATED, names, table
from .source import described

OF_THE_ROBOT = ("resource", "sense", "interlock")  # The values of other labels are fixed.


def page() -> Iterator[str]:
    metrics = read_from_a_host(lambda host: list(Metrics(host).collect()))
    heads = ["metric", "type", "label", "description"]
    yield "# Metrics"
    yield (
        "A host gives these at [`GET /metrics`](../guides/alerts.md). Every sample also has the"
        f" label `robot`: the robot's `display_name`, or else its profile's id. {GENERATED}"
    )
    yield table(heads, (_row(each) for each in metrics if "_tick" not in each.name))
    yield "## The behavior engine"
    yield "A host with no [engine](../robots/behavior.md) does not have these."
    yield table(heads, (_row(each) for each in metrics if "_tick" in each.name))


def _row(metric: Metric) -> tuple[str, ...]:
    name = metric.name + ("_total" if metric.type == "counter" else "")
    labels = [it for it in metric.samples[0].labels if it not in ("robot", "le")]
    shown = "; ".join(_label(metric, it) for it in labels)
    return f"`{name}`", metric.type, shown, described(name, metric.documentation)


def _label(metric: Metric, label: str) -> str:
    values = dict.fromkeys(sample.labels[label] for sample in metric.samples)
    return f"`{label}`" if label in OF_THE_ROBOT else f"`{label}`: {names(values, 'or')}"
