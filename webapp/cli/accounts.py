from typing import Annotated

import typer

from webapp.cli.terminal import AsJson, TeamName, open_team, print_json, say

commands = typer.Typer()
team_commands = typer.Typer(help="Make teams.", no_args_is_help=True)
token_commands = typer.Typer(help="Make API tokens.", no_args_is_help=True)
commands.add_typer(team_commands, name="team")
commands.add_typer(token_commands, name="token")


@commands.command()
def link(
    user: Annotated[str, typer.Option(help="Who signs in. They join the team.")] = "owner",
    team: TeamName = "default",
) -> None:
    """Print a sign-in link. It works once, within 24 hours."""
    found = open_team(team)
    from webapp.server import last_address
    from webapp.teams.accounts import sign_in_path

    say(last_address() + sign_in_path(found, user))


@team_commands.command("create")
def create_team(name: str, as_json: AsJson = False) -> None:
    """Make a team."""
    from webapp.bootstrap import start_django

    start_django()
    from webapp.teams import accounts

    accounts.create_team(name)
    if as_json:
        print_json({"team": name})
    else:
        say(f"Made the team {name}. To sign in to it: trialbook link --team {name}")


@token_commands.command("create")
def create_token(as_json: AsJson = False, team: TeamName = "default") -> None:
    """Print a new API token. It cannot be shown again."""
    found = open_team(team)
    from webapp.teams import accounts

    token = accounts.create_token(found)
    if as_json:
        print_json({"token": token})
    else:
        say(token)
