"""Which captures and networks a rule is for, where it names a model or a tag."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath

from gatord_py.analysis.gate.budget_file import Rule
from gatord_py.frozen import frozen
from gatord_py.model import Stream
from gatord_py.text import matches


@frozen
class Scope:
    """What a rule can know of a capture."""

    models: Sequence[str]
    tags: Mapping[str, str]

    @classmethod
    def of(cls, streams: Sequence[Stream], tags: Mapping[str, str]) -> "Scope":
        sources = (network.source_model for stream in streams for network in stream.networks)
        return cls(sorted({source.name for source in sources if source}), tags)

    def has_tags_of(self, rule: Rule) -> bool:
        return all(key in self.tags and matches(self.tags[key], pattern) for key, pattern in rule.tags)

    def is_in(self, rule: Rule) -> bool:
        return self.has_tags_of(rule) and (rule.model is None or any(is_for(rule, each) for each in self.models))


def is_for(rule: Rule, model: str | None) -> bool:
    """A model may be named without its ending."""
    if rule.model is None:
        return True
    return model is not None and (matches(model, rule.model) or matches(PurePath(model).stem, rule.model))


def scope_words(rule: Rule) -> str:
    model = [f"the model {rule.model}"] if rule.model else []
    return " with ".join([*model, *(f"{key}={value}" for key, value in rule.tags)])


def unused_rules(rules: Sequence[Rule], scopes: Sequence[Scope]) -> list[str]:
    """What each rule is for that is for none of these captures."""
    return list(dict.fromkeys(scope_words(rule) for rule in rules if not any(each.is_in(rule) for each in scopes)))
