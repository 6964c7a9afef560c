"""`run` of several models, or on several boards: a capture for each, with one table, one page and one exit status."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from gatord_py.analysis.gate.sets import worst
from gatord_py.analysis.report.build import Report, build_report
from gatord_py.analysis.report.query import Query
from gatord_py.analysis.report.tables.several import summary_lines
from gatord_py.capture.reading.sets import members
from gatord_py.capture.writing.folder import delete_capture, fresh_path
from gatord_py.cli import files
from gatord_py.cli.each_board import board_tag, for_each
from gatord_py.cli.jobs import job_of
from gatord_py.cli.option_groups import model_options
from gatord_py.errors import ExitStatus, NoDataError, UsageError
from gatord_py.frozen import frozen
from gatord_py.launch.experiment import Experiment, Side
from gatord_py.launch.outcome import holds_nothing, why_no_report
from gatord_py.launch.targets.target import BoardOptions, Command, LaunchOptions, Target
from gatord_py.views.document import Paragraph
from gatord_py.views.documents.several import reports_document, summary_document

PAGE_NAME = "index.html"


@frozen
class SetOfRuns:
    boards: Sequence[BoardOptions]
    commands: Mapping[str, Sequence[str]]  # by the model's name, which is empty for a program
    choices: model_options.ModelChoices
    launch: LaunchOptions
    tags: Mapping[str, str]
    repeat: int
    query: Query

    def record(self, output: Path | None, force: bool) -> ExitStatus:
        folder = output or fresh_path()
        _make_room(folder, force)
        reports: dict[str, Report] = {}

        def record_one(target: Target, name: str, model: str) -> None:
            reports[name] = self._recorded(target, self.commands[model], folder / name)

        errors = for_each(self.boards, list(self.commands), record_one)
        if reports:
            warnings = [f"{name}: {text}" for name, report in reports.items() for text in report.warnings]
            summary = summary_document(list(summary_lines(reports, with_layers=False)), warnings)
            summary += [
                Paragraph(f"{name} failed: {' '.join(str(why).split())}", "bad") for name, why in errors.items()
            ]
            files.write_result(None, "table", summary, dict)
            page = [*summary, *reports_document(reports, self.query)]
            files.write_result(folder / PAGE_NAME, "html", page, dict, title=folder.resolve().name)
            files.warn([f"the captures are saved in {folder}, and {folder / PAGE_NAME} has their reports"])
        elif not output and not any(folder.iterdir()):
            folder.rmdir()
        return worst([ExitStatus.OK, *(error.status for error in errors.values())])

    def _recorded(self, target: Target, words: Sequence[str], folder: Path) -> Report:
        job = job_of(target, Command(words), self.choices)
        side = Side(job, folder, board_tag(self.boards, target) | dict(self.tags))
        with Experiment(target, [side], self.launch) as experiment:
            experiment.record(self.repeat)
        [recording] = experiment.recordings
        outcome, capture = recording.outcome, files.read_capture(folder)
        if holds_nothing(capture.streams):
            recording.discard()
        if outcome.interrupted:
            raise KeyboardInterrupt
        if recording.writer.failure:
            raise UsageError(recording.writer.failure)
        if outcome.status:
            raise UsageError(f"the command {outcome.ending}")
        if not capture.model.inference_count:
            raise NoDataError(why_no_report(outcome, capture.streams))
        files.warn(f"{folder.name}: {problem}" for problem in job.check(capture.streams))
        return build_report(capture.streams, capture.manifest, self.query, per_stream=False)


def _make_room(folder: Path, force: bool) -> None:
    """A capture that was left from an earlier set would be judged with this one."""
    earlier = members(folder)
    if folder.exists() and not earlier and any(each.name != PAGE_NAME for each in folder.iterdir()):
        raise UsageError(f"{folder} is not empty, and is not a set of captures; name another folder")
    if earlier and not (folder / PAGE_NAME).exists() and force:
        raise UsageError(f"{folder} holds captures, and `run` did not make it as a set; name another folder")
    if earlier and not force:
        raise UsageError(f"{folder} already holds captures; name another folder, or replace its set with --force")
    for member in filter(Path.is_dir, earlier.values()):
        delete_capture(member)
        if not any(member.iterdir()):
            member.rmdir()
