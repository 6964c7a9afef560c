"""What `serve` watches for by itself, and logs: incidents, and each minute's budgets.

It looks when the server has decoded something, and so adds no wake-up while clients are at work. A timer covers only
the case that nothing more arrives, and is set only while an incident could come of that.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from gatord_py.analysis.monitor.incident_log import IncidentLog
from gatord_py.analysis.report.incidents.activity import SECOND
from gatord_py.analysis.report.incidents.incident import Incident
from gatord_py.beat import BEAT_SECONDS, GATHERING_SECONDS
from gatord_py.model import Stream
from gatord_py.server import Server
from gatord_py.text import printable
from gatord_py.views.documents.incidents import sentence, window_options

if TYPE_CHECKING:
    from gatord_py.analysis.monitor.minute_budgets import MinuteBudgets

log = logging.getLogger("gatord_py")

MINUTE_SECONDS = 60.0
_UNREAD_NS = 3 * SECOND // 2  # a ring can hold an inference for this long
# Longer than the server waits between two batches of a client's.
_AT_WORK_NS = round((GATHERING_SECONDS + 2 * BEAT_SECONDS) * SECOND)
_LEAST_REST_SECONDS = 0.5
_CALM_REST_SECONDS = 4.0  # while every client is at work. A look costs half as much as decoding a beat's bytes


class Monitor:
    def __init__(self, server: Server, budgets: "MinuteBudgets | None" = None) -> None:
        self.log, self.budgets = IncidentLog(server.model), budgets
        self._server, self._loop = server, asyncio.get_running_loop()
        self._looked_at, self._was_calm = 0.0, False
        self._counts: WeakKeyDictionary[Stream, int] = WeakKeyDictionary()  # of inferences, at their last batch
        self._timer: asyncio.TimerHandle | None = None
        self._confirming: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._server.after_change.append(self._changed)
        judging = asyncio.create_task(self._judge_each_minute(self.budgets)) if self.budgets else None
        try:
            yield
        finally:
            self._server.after_change.remove(self._changed)
            self.look()
            self._set_timer(None)
            for task in filter(None, (judging, self._confirming)):
                task.cancel()

    def incidents(self) -> list[Incident]:
        """The latest few hundred, in order of time."""
        self.look()
        return sorted(self.log.told, key=lambda each: each.start_unix_ns or 0)

    def look(self) -> None:
        """Bring the log of incidents up to date."""
        self._looked_at = self._loop.time()
        now = self._server.now() - _UNREAD_NS
        behind = {each.stream for each in self._server.connections if each.client.backlog.size}
        try:
            for incident, is_new in self.log.review(now, behind):
                self._say(incident, is_new)
            due = self.log.next_review(now, _AT_WORK_NS)
        except Exception:
            log.exception("looking for incidents met a bug in gatord-py")
            due = None
        self._was_calm = due == _AT_WORK_NS
        self._set_timer(None if due is None else due / SECOND)

    def _changed(self, stream: Stream) -> None:
        earlier, self._counts[stream] = self._counts.get(stream, 0), stream.inference_count
        is_urgent, now = stream.closed or bool(stream.unfinished), self._loop.time()
        if earlier == self._counts[stream] and not is_urgent:  # counters go on arriving from an idle client
            return
        if now >= self._looked_at + (_CALM_REST_SECONDS if self._was_calm and not is_urgent else _LEAST_REST_SECONDS):
            self.look()
            return
        seconds = _LEAST_REST_SECONDS if is_urgent else _AT_WORK_NS / SECOND
        if not self._timer or self._timer.when() > now + seconds:
            self._set_timer(seconds)

    def _set_timer(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None if seconds is None else self._loop.call_later(seconds, self._timed_out)

    def _timed_out(self) -> None:
        async def look_at_all() -> None:
            await self._server.catch_up()
            self.look()

        self._timer, self._confirming = None, self._loop.create_task(look_at_all())

    def _say(self, incident: Incident, is_new: bool) -> None:
        shown = f" To see it: {window_options(incident)}" if self._server.capture else ""
        level, opening = (logging.WARNING, "incident") if is_new else (logging.INFO, "incident over")
        fields = {"fields": {"incident": vars(incident)}}
        log.log(level, "%s: %s%s", opening, sentence(incident), shown, extra=fields)

    async def _judge_each_minute(self, budgets: "MinuteBudgets") -> None:
        """From the first inference, since no rate could be met before that."""
        await self._server.wait_for(lambda model: model.inference_count, None)
        since, said = self._server.now(), None
        await asyncio.sleep(_UNREAD_NS / SECOND)
        while True:
            await asyncio.sleep(MINUTE_SECONDS)
            await self._server.catch_up()
            until = self._server.now() - _UNREAD_NS
            result, since = budgets.judge(since, until), until
            fields = {"fields": {"check": result.to_dict()}}
            if result.reasons and result.reasons != said:
                log.info("budgets cannot be judged: %s. %s", printable("; ".join(result.reasons)), result.window)
            elif budgets.broken:
                broken = [
                    f"{each.subject}, {each.statistic} is {each.measured}, not {each.limit}" for each in result.broken
                ]
                log.warning("budget broken: %s. %s", printable("; ".join(broken)), result.window, extra=fields)
            elif not result.reasons and said != []:
                log.info("within budget. %s", result.window, extra=fields)
            said = None if budgets.broken else result.reasons
