"""Makes Django and the database ready, so that no command needs a set-up step."""

import os
import time

import django
from filelock import FileLock

from webapp import paths


def start_django() -> None:
    from django.core.management import call_command
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    zone = os.environ.get("TZ")
    django.setup()
    # Django moves the process to UTC, but job folders are named and dated in local time.
    os.environ.pop("TZ", None)
    os.environ.update({"TZ": zone} if zone else {})
    time.tzset()
    with FileLock(paths.home() / "setup.lock"):
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
