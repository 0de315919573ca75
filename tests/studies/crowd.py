"""Synthetic candidates, a study server process and simulated raters, also for the load test."""

import asyncio
import random
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import aiohttp

from aspectual.schema.candidate import FORMAT_VERSION, Candidate, Task, Word
from aspectual.studies.database import open_study

NLI_FORMS = {
    "entail": {"same_event": "yes", "adds_info": "no", "ungrammatical": "no"},
    "neutral": {"same_event": "yes", "adds_info": "yes", "ungrammatical": "no"},
    "contradict": {"same_event": "no", "adds_info": "yes", "ungrammatical": "no"},
    "ungrammatical": {"same_event": "no", "adds_info": "yes", "ungrammatical": "yes"},
}


class ServerProcess(NamedTuple):
    """A running `aspectual study serve`."""

    process: subprocess.Popen[str]
    directory: Path
    origin: str
    invitation_link: str


def make_pair(number: int, before: str = "She ", anchor: str = "started") -> Candidate:
    """Return an `nli` candidate whose id and sentence contain `number`."""
    start, after = len(before), f" book {number}."
    hypothesis = f"{before}{anchor} reading{after}"
    return Candidate(
        version=FORMAT_VERSION,
        id=f"item{number}",
        task=Task.NLI,
        sentence=hypothesis,
        premise=before + anchor + after,
        hypothesis=hypothesis,
        anchor=Word(anchor, anchor.removesuffix("ed"), start, start + len(anchor)),
        verb=None,
        object=None,
        flags=[],
        source={"path": "books/a.txt", "line": number},
    )


def parse_hidden_fields(page: str) -> dict[str, str]:
    """Return the hidden fields of a page's forms."""
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page))


@contextmanager
def start_study_server(
    directory: Path, *options: str, subcommand: str = "serve"
) -> Iterator[ServerProcess]:
    """Serve a study on a free loopback port, and kill the process on exit."""
    command = [sys.executable, "-m", "aspectual", "study", subcommand, str(directory), "--port=0"]
    with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True) as process:
        try:
            links = []
            for line in process.stdout or ():
                links += re.findall(r"https?://\S+", line)
                if line.startswith("Stop with"):
                    break
            yield ServerProcess(process, directory, links[0].partition("/join")[0], links[0])
        finally:
            process.kill()


def simulate_raters(directory: Path, rater_count: int) -> None:
    """Serve an `nli` study, and send `rater_count` simulated raters through it."""
    with start_study_server(directory) as server:
        asyncio.run(Crowd(server).run_raters(rater_count))


class Crowd:
    """Simulated raters of an `nli` study, who pass the test and then answer at random."""

    def __init__(self, server: ServerProcess, think_seconds: float = 0) -> None:
        self._server, self._think_seconds = server, think_seconds
        with open_study(server.directory) as study:
            exercises = study.read_materials().test
        self._test_answers = {exercise.id: exercise.correct_answers[0] for exercise in exercises}
        self.latencies: list[float] = []
        """The seconds from each click until the next page has been received."""
        self.acknowledged = Counter[tuple[str, str]]()
        """The answers that the server acknowledged, by item id and label."""

    async def run_raters(self, rater_count: int) -> None:
        """Start all the raters at once, and wait until they have finished."""
        await asyncio.gather(*(self._run_rater(random.Random(seed)) for seed in range(rater_count)))

    async def _run_rater(self, rng: random.Random) -> None:
        cookies = aiohttp.CookieJar(unsafe=True)  # the host is an IP address
        async with aiohttp.ClientSession(cookie_jar=cookies, raise_for_status=True) as session:
            try:
                await self._answer_items(session, rng)
            except aiohttp.ClientResponseError as error:
                if error.status != HTTPStatus.GONE:  # the study filled before this rater joined
                    raise

    async def _answer_items(self, session: aiohttp.ClientSession, rng: random.Random) -> None:
        async def send_request(url: str, form: dict[str, str] | None = None) -> dict[str, str]:
            start_time = time.perf_counter()
            async with session.request("POST" if form else "GET", url, data=form) as response:
                page = await response.text()
            self.latencies.append(time.perf_counter() - start_time)
            await asyncio.sleep(rng.uniform(0, 2 * self._think_seconds))
            return parse_hidden_fields(page)

        origin = self._server.origin
        await send_request(self._server.invitation_link)
        form = await send_request(self._server.invitation_link, {"step": "agree"})
        form = await send_request(origin, form | {"step": "begin"})
        while item_id := form.get("item"):
            label = self._test_answers.get(item_id) or rng.choice(list(NLI_FORMS))
            stage = form["stage"]
            form = await send_request(origin, form | NLI_FORMS[label])
            if stage == "training":  # the response is the feedback page
                form = await send_request(origin)
            elif stage == "rating":
                self.acknowledged[item_id, label] += 1
