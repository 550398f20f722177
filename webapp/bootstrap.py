"""Makes Django and the database ready, so that no command needs a set-up step."""

import os
import time

import django
from dj_database_url import ParseError, UnknownSchemeError
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

from warehouse.errors import RequestError
from webapp import paths


def start_django() -> None:
    from django.core.management import call_command
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    os.environ["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
    zone = os.environ.get("TZ")
    try:
        django.setup()
    except (ImproperlyConfigured, ParseError, UnknownSchemeError) as error:
        raise RequestError(f"DATABASE_URL cannot be used: {error}") from None
    # Django moves the process to UTC, but job folders are named and dated in local time.
    os.environ.pop("TZ", None)
    os.environ.update({"TZ": zone} if zone else {})
    time.tzset()
    with FileLock(paths.home() / "setup.lock"):
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
