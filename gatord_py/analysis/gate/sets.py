"""The verdicts on several captures, taken as one."""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from gatord_py.analysis.gate.budgets import Check
from gatord_py.analysis.gate.comparison import Comparison
from gatord_py.analysis.report.build import SCHEMA
from gatord_py.errors import ExitStatus

Verdict = TypeVar("Verdict", bound=Check | Comparison)


def worst(statuses: Iterable[ExitStatus]) -> ExitStatus:
    """One clear failure outweighs any doubt about the others."""
    order = (ExitStatus.OK, ExitStatus.NO_DATA, ExitStatus.BAD_INPUT, ExitStatus.FAILED)
    return max(statuses, key=order.index, default=ExitStatus.NO_DATA)


class VerdictSet(Generic[Verdict]):
    def __init__(self) -> None:
        self.members: dict[str, Verdict] = {}
        self.errors: dict[str, str] = {}  # why a member has no verdict
        self.reasons: list[str] = []  # why it cannot tell, besides the members' own
        self.notes: list[str] = []

    @property
    def status(self) -> ExitStatus:
        own = [ExitStatus.NO_DATA] * bool(self.reasons) + [ExitStatus.BAD_INPUT] * bool(self.errors)
        return worst([*own, *(each.status for each in self.members.values())])

    def to_dict(self) -> dict[str, Any]:
        return {
            "schema": SCHEMA,
            "status": int(self.status),
            "reasons": self.reasons,
            "notes": self.notes,
            "errors": [{"capture": name, "error": error} for name, error in self.errors.items()],
            "captures": [
                {"capture": name, "status": int(each.status)} | each.to_dict() for name, each in self.members.items()
            ],
        }
