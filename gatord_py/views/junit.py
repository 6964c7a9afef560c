"""Verdicts as JUnit XML, which CI systems show as tests."""

from collections import Counter
from collections.abc import Callable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gatord_py.analysis.gate.budgets import Check
from gatord_py.analysis.gate.comparison import CANNOT_TELL, SLOWER, Comparison
from gatord_py.analysis.gate.sets import Verdict, VerdictSet
from gatord_py.text import printable
from gatord_py.views.documents.verdicts import change_cells

Case = tuple[str, str, str | None, str]  # group, name, outcome (None for a pass), message


def of_comparison(comparison: Comparison) -> str:
    return _suite("gatord-py compare", _comparison_cases(comparison))


def of_check(check: Check) -> str:
    return _suite("gatord-py check", _check_cases(check))


def of_comparisons(comparisons: VerdictSet[Comparison]) -> str:
    return _suite("gatord-py compare", _set_cases(comparisons, _comparison_cases))


def of_checks(checks: VerdictSet[Check]) -> str:
    return _suite("gatord-py check", _set_cases(checks, _check_cases))


def _set_cases(verdicts: VerdictSet[Verdict], cases_of: Callable[[Verdict], list[Case]]) -> list[Case]:
    cases: list[Case] = [("set", "enough data", "error", reason) for reason in verdicts.reasons]
    cases += [(name, "a verdict", "error", error) for name, error in verdicts.errors.items()]
    for name, verdict in verdicts.members.items():
        cases += [(f"{name}: {group}", title, outcome, message) for group, title, outcome, message in cases_of(verdict)]
    return cases


def _comparison_cases(comparison: Comparison) -> list[Case]:
    cases: list[Case] = [("capture", "enough data", "error", reason) for reason in comparison.reasons]
    groups = [(network.title, [*network.latencies, *network.layers]) for network in comparison.networks]
    for group, changes in (*groups, ("spans", comparison.spans)):
        for change in changes:
            label, verdict, base, new, relative, interval = change_cells(change)
            message = f"{label}: {verdict}. Before: {base or 'absent'}. After: {new or 'absent'}."
            if relative:
                message += f" Change: {relative}{f' (95% interval {interval})' if interval else ''}."
            failed = change.fails and comparison.verdict == SLOWER
            outcome = "failure" if failed else "skipped" if verdict == CANNOT_TELL else None
            cases.append((group, change.name, outcome, message))
    return cases


def _check_cases(check: Check) -> list[Case]:
    cases: list[Case] = [("capture", "enough data", "error", reason) for reason in check.reasons]
    cases += [
        (r.subject, r.statistic, None if r.passed else "failure", f"{r.measured}; the limit is {r.limit}")
        for r in check.results
    ]
    return cases


def _suite(name: str, cases: list[Case]) -> str:
    outcomes, repeats = Counter(case[2] for case in cases), Counter[tuple[str, str]]()
    root = Element("testsuites")
    counts = {
        "tests": len(cases),
        "failures": outcomes["failure"],
        "errors": outcomes["error"],
        "skipped": outcomes["skipped"],
    }
    suite = SubElement(root, "testsuite", {"name": name} | {key: str(count) for key, count in counts.items()})
    for group, title, outcome, message in cases:
        # CI systems merge cases of the same name.
        repeats[group, title] += 1
        suffix = f" #{repeats[group, title]}" if repeats[group, title] > 1 else ""
        case = SubElement(suite, "testcase", classname=printable(group), name=printable(title) + suffix)
        if outcome:
            # Jenkins shows the attribute, and GitLab only the text.
            SubElement(case, outcome, message=printable(message)).text = printable(message)
    indent(root)
    return tostring(root, encoding="unicode", xml_declaration=False) + "\n"
