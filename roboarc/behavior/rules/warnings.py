"""Rules that load, and yet will not do what their author meant."""

from collections.abc import Iterator

from roboarc.behavior.rules.model import RuleSet
from roboarc.contracts.workflow import capability_nodes
from roboarc.sensing.checks import futility_of, futility_of_wait


def futile_rules(rules: RuleSet) -> Iterator[str]:
    for rule in rules.rules:
        if futility := futility_of(rule.when.test(), rules.senses):
            yield f"warning: rule {rule.id!r}: {futility}"
        if workflow := rules.workflows.get(rule.id):
            for step in capability_nodes(workflow.workflow):
                if futility := futility_of_wait(step, rules.senses):
                    yield f"warning: rule {rule.id!r}: step {step.id!r}: {futility}"


def credulous_rules(rules: RuleSet) -> Iterator[str]:
    for rule in rules.rules:
        if rule.when.field == "speech":
            yield (
                f"warning: rule {rule.id!r} trusts `speech` alone, which a Reachy Mini reports "
                "half the time in a silent room. Test `rms_ratio` or `transcript` there."
            )
