"""Deals pairs to a rater, blind, and takes the votes."""

import secrets
from dataclasses import dataclass

from django.db import transaction
from django.db.models import F

from runner.formats.package import from_zip
from warehouse.errors import RequestError
from webapp.rating.models import Output, Pair, Showing, Study, Vote
from webapp.teams.models import User

SKIP = "skip"
MAX_SHOWN_CHARACTERS = 500_000
MAX_MARKDOWN_BYTES = 100_000


@dataclass(frozen=True)
class ShownFile:
    path: str
    text: str | None  # None for a binary file.
    size: int
    cut: bool

    @property
    def is_markdown(self) -> bool:
        return self.path.lower().endswith(".md") and self.size <= MAX_MARKDOWN_BYTES


@dataclass(frozen=True)
class Ballot:
    """All that a rater is shown. Nothing in it names a system."""

    token: str
    task: str
    brief: str
    left: list[ShownFile]
    right: list[ShownFile]


def next_ballot(study: Study, rater: User) -> Ballot | None:
    """The rater's open pair, or else one with the fewest votes that they have not seen."""
    showing = Showing.objects.filter(pair__study=study, rater=rater, answered=False).first()
    if showing is None:
        pair = study.pairs.exclude(showings__rater=rater).order_by("votes", "pk").first()
        if pair is None:
            return None
        coin = {"token": secrets.token_hex(16), "swapped": bool(secrets.randbits(1))}
        showing, _ = Showing.objects.get_or_create(
            team=study.team, pair=pair, rater=rater, defaults=coin
        )
    left, right = showing.sides
    return Ballot(showing.token, left.task, left.brief, _shown(left), _shown(right))


def answered_by(study: Study, rater: User) -> int:
    return Showing.objects.filter(pair__study=study, rater=rater, answered=True).count()


@transaction.atomic
def cast(study: Study, rater: User, token: str, choice: str) -> None:
    """The first answer to a ballot counts, so a double click is one vote."""
    if choice not in (*Vote.Choice.values, SKIP):
        raise RequestError(f"A vote is one of: {', '.join(Vote.Choice.values)}, {SKIP}.")
    own = Showing.objects.filter(pair__study=study, rater=rater, token=token)
    if (showing := own.first()) is None:
        raise RequestError("This pair was not shown to you. Open the rating page again.")
    first_answer = Showing.objects.filter(pk=showing.pk, answered=False).update(answered=True)
    if not first_answer or choice == SKIP:
        return
    left, right = showing.sides
    Vote.objects.create(
        team=study.team,
        study=study,
        showing=showing,
        task=left.task,
        left_system=left.system,
        right_system=right.system,
        choice=choice,
        rater=rater.username,
    )
    Pair.objects.filter(pk=showing.pair_id).update(votes=F("votes") + 1)


def _shown(output: Output) -> list[ShownFile]:
    shown = []
    for path, file in from_zip(bytes(output.archive), output.task).items():
        text = file.text
        cut = len(text or "") > MAX_SHOWN_CHARACTERS
        shown.append(ShownFile(path, text and text[:MAX_SHOWN_CHARACTERS], len(file.data), cut))
    return shown
