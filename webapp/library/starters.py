"""What the editors start from. An unedited starter can be saved, but not launched."""

from runner.files import File
from runner.formats.task import PLACEHOLDER

_TASK = {
    "task.md": f"""\
---
agent:
  timeout_sec: 300
verifier:
  timeout_sec: 60
sandbox:
  network_mode: no-network
---

{PLACEHOLDER}: tell the agent what to do.]
""",
    "verifier/test.sh": f"""\
#!/bin/bash
# {PLACEHOLDER}: put a test of the agent's work in place of 'false'.]
if false; then reward=1; else reward=0; fi
echo "$reward" > /logs/verifier/reward.txt
""",
    "oracle/solve.sh": """\
#!/bin/bash
# A solution that earns 1. The oracle agent runs it; no other agent can see it.
""",
    "environment/Dockerfile": "FROM debian:bookworm-slim\nWORKDIR /app\n",
}
TASK = {path: File(text.encode(), path.endswith(".sh")) for path, text in _TASK.items()}

CONFIG = """\
# On the site, tasks_dir names a suite in the library.
tasks_dir: {suite}
agent: oracle
sandbox: auto
concurrency: 4
"""
