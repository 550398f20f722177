"""Teams, their members, and the ways to sign in."""
