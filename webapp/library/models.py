from django.db import models

from runner.formats.package import Package, from_zip
from webapp.teams.models import TeamRow


class TaskVersion(TeamRow):
    """A task's files, never changed once stored. Trials pin these."""

    digest = models.CharField(max_length=71)
    checksum = models.CharField(max_length=64)  # Of the archive: a digest ignores run bits.
    archive = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "checksum"], name="one_version")]

    def package(self, name: str) -> Package:
        return Package(name, from_zip(bytes(self.archive), name), name)


class Task(TeamRow):
    suite = models.CharField(max_length=200)
    name = models.CharField(max_length=200)
    description = models.TextField()
    version = models.ForeignKey(TaskVersion, models.RESTRICT)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["suite", "name"]
        constraints = [models.UniqueConstraint(fields=["team", "suite", "name"], name="one_task")]


class Config(TeamRow):
    name = models.CharField(max_length=200)
    text = models.TextField()
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["team", "name"], name="one_config")]
