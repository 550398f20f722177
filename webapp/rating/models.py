from django.db import models

from webapp.teams.models import TeamRow, User


class Study(TeamRow):
    name = models.CharField(max_length=200)
    suite = models.CharField(max_length=255, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "name"], name="one_study")]


class Output(TeamRow):
    """The study's own copy of what one system made for one task."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="outputs")
    task = models.CharField(max_length=200)
    system = models.TextField()
    system_id = models.CharField(max_length=12)
    brief = models.TextField()
    archive = models.BinaryField()


class Pair(TeamRow):
    study = models.ForeignKey(Study, models.CASCADE, related_name="pairs")
    first = models.ForeignKey(Output, models.CASCADE, related_name="+")
    second = models.ForeignKey(Output, models.CASCADE, related_name="+")
    votes = models.PositiveIntegerField(default=0)

    class Meta:
        indexes = [models.Index(fields=["study", "votes", "id"], name="pair_queue")]


class Showing(TeamRow):
    """A pair as one rater sees it. The page knows only the token."""

    pair = models.ForeignKey(Pair, models.CASCADE, related_name="showings")
    rater = models.ForeignKey(User, models.RESTRICT)
    token = models.CharField(max_length=32, unique=True)
    swapped = models.BooleanField()
    answered = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pair", "rater"], name="one_showing")]

    @property
    def sides(self) -> tuple[Output, Output]:
        first, second = self.pair.first, self.pair.second
        return (second, first) if self.swapped else (first, second)


class VoteFile(TeamRow):
    """An imported table, remembered so that it is not counted twice."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="files")
    name = models.TextField()
    votes = models.PositiveIntegerField()
    content_id = models.CharField(max_length=64)
    names_raters = models.BooleanField()


class Vote(TeamRow):
    """Left and right are the sides as the rater saw them."""

    class Choice(models.TextChoices):
        LEFT = "left"
        RIGHT = "right"
        TIE = "tie"
        BOTH_BAD = "both_bad"

    study = models.ForeignKey(Study, models.CASCADE, related_name="votes")
    showing = models.OneToOneField(Showing, models.RESTRICT, null=True)
    task = models.TextField(blank=True)
    left_system = models.TextField()
    right_system = models.TextField()
    choice = models.CharField(max_length=8, choices=Choice)
    rater = models.TextField(blank=True)
    rater_kind = models.CharField(max_length=8, default="person")
    loaded = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["team"], condition=models.Q(loaded=False), name="vote_unloaded")
        ]
