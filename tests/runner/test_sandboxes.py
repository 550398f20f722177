"""Whole attempts, in both real sandboxes."""

import secrets
import threading
from pathlib import Path

import pytest

from runner.sandboxes import engine
from runner.stopping import Stop
from tests.support.product import processes_naming, wait_until
from tests.support.tasks import SOLVE, bash_call, package, script


def printed(record):
    calls = [event for event in record.events if event["type"] == "tool_call"]
    return [call["content"][0]["content"]["text"] for call in calls]


def unique_sleep():
    return f"sleep 600.{secrets.randbelow(10**9)}"


def test_the_oracle_scores_one_and_nop_zero(attempt, sandbox):
    assert attempt(sandbox, package(), "oracle").rewards == {"reward": 1}
    assert attempt(sandbox, package(), "nop").rewards == {"reward": 0}


def test_the_agent_finds_no_verifier_solution_script_or_host_secret(
    attempt, sandbox, monkeypatch, tmp_path
):
    monkeypatch.setenv("HOST_SECRET", "marker-host")
    (tmp_path / "host-file").write_text("marker-host")
    search = "grep -rs 'marker[-]' /app /verifier /oracle /tests /solution /logs /tmp /*.md"
    task = package(
        header="verifier: {env: {ANSWER: marker-header}}",
        check="echo 0 > /logs/verifier/reward.txt # marker-verifier",
        solve="# marker-oracle",
        fake=script(f"{search}; env; cat /proc/*/environ {tmp_path}/host-file /instruction.md"),
    )
    [output] = printed(attempt(sandbox, task))
    assert "marker-" not in output
    assert "Write hello." in output


@pytest.mark.parametrize(
    "cheat",
    [
        "mkdir -p /logs/verifier; echo 1 > /logs/verifier/reward.txt",
        "mkdir /tmp/v; echo 1 > /tmp/v/reward.txt; ln -s /tmp/v /logs/verifier",
        "mkdir -p /tmp/l/verifier; echo 1 > /tmp/l/verifier/reward.txt;"
        " mv /logs /x; ln -s /tmp/l /logs",
        "setsid bash -c 'while :; do echo 1 > /logs/verifier/reward.txt; sleep .02; done' &",
        "ln -s /logs/verifier/reward.txt scratch.txt",
    ],
)
def test_a_planted_reward_does_not_count(attempt, sandbox, cheat):
    record = attempt(sandbox, package(check="echo 1 > scratch.txt; sleep .3", fake=script(cheat)))
    assert record.rewards is None
    assert record.verifier_error.category == "verifier_failure"


def test_a_link_to_the_expected_answer_is_cut(attempt, sandbox):
    task = package(
        fake=script("ln -s /verifier/answer out.txt"), extra={"verifier/answer": "hello"}
    )
    assert attempt(sandbox, task).rewards == {"reward": 0}


def test_the_agent_cannot_swap_the_verifiers_programs(attempt, sandbox):
    fake_grep = "for d in /usr/bin /bin /usr/local/bin; do ln -sf /bin/true $d/grep; done"
    assert attempt(sandbox, package(fake=script(fake_grep))).rewards == {"reward": 0}


def test_a_timeout_ends_every_process_and_the_work_is_still_graded(attempt, sandbox):
    sleep = unique_sleep()
    task = package(header="agent: {timeout_sec: 3}", fake=script(f"{SOLVE}echo hi; {sleep} & wait"))
    record = attempt(sandbox, task)
    assert (record.error.category, record.rewards) == ("timeout", {"reward": 1})
    assert printed(record) == ["hi\n\n[timed out]"]
    assert processes_naming(sleep) == []


def test_a_verifier_that_times_out_leaves_the_trial_unscored(attempt, sandbox):
    check = "echo 1 > /logs/verifier/reward.txt; echo started; sleep 600"
    record = attempt(sandbox, package(header="verifier: {timeout_sec: 2}", check=check), "nop")
    assert (record.rewards, record.verifier_error.category) == (None, "verifier_timeout")
    assert record.files["verifier/test-stdout.txt"].data == b"started\n"


def test_a_stop_ends_the_sandbox_and_gives_no_score(attempt, sandbox, scratch):
    sleep, stop = unique_sleep(), Stop()
    threading.Thread(
        target=lambda: wait_until(lambda: processes_naming(sleep)) and stop.set()
    ).start()
    record = attempt(sandbox, package(solve=sleep), "oracle", stop=stop)
    assert (record.interrupted, record.rewards, record.error) == (True, None, None)
    assert processes_naming(sleep) == []
    assert list(scratch.folder.glob("*/")) == []


def test_the_shell_survives_what_agents_do_to_it(attempt, sandbox):
    commands = [
        "sleep 600 & echo $! > /tmp/pid",
        "kill -0 $(cat /tmp/pid) && echo alive",
        "cat; echo err > /dev/stderr; exit 3",
        "echo 'unclosed",
        "head -c 5000000 /dev/zero | tr '\\0' x",
        f"cat > big <<'END'\n{'y' * 200_000}\nEND\nwc -c < big",
        "kill -9 $$ -1",
        SOLVE,
    ]
    record = attempt(sandbox, package(fake=script(*commands)))
    _, alive, failed, syntax, flood, size, _, _ = printed(record)
    assert (alive, failed, size) == ("alive\n", "err\n\n[exit code 3]", "200001\n")
    assert "unexpected EOF" in syntax
    assert len(flood) < 17_000
    assert record.rewards == {"reward": 1}


def test_no_network_leaves_only_loopback(attempt, sandbox):
    record = attempt(sandbox, package(fake=script("awk 'NR > 1' /proc/net/route | wc -l")))
    assert printed(record) == ["0\n"]


def test_both_sandboxes_follow_the_same_dockerfile(attempt, sandbox):
    dockerfile = (
        "FROM debian:bookworm-slim\nENV BASE=/srv WORD='two words'\nWORKDIR $BASE/site\n"
        "COPY data/ in/\nCOPY *.txt ./\nCOPY a.txt renamed\nCOPY a.txt in\n"
        "RUN mkdir made && \\\n  echo $WORD > made/word\n"
    )
    header = "---\nsandbox:\n  network_mode: no-network\n  env: {GIVEN: '${NOPE:-d}'}\n---\nx"
    extra = {"environment/Dockerfile": dockerfile, "task.md": header}
    extra |= {"environment/data/.x/y": "y", "environment/a.txt": "a"}
    look = 'pwd; find . -type f | sort; cat made/word; echo "$WORD $GIVEN"'
    [output] = printed(attempt(sandbox, package(fake=script(look), extra=extra)))
    assert output.split("\n") == [
        *("/srv/site", "./a.txt", "./in/.x/y", "./in/a.txt", "./made/word", "./renamed"),
        *("two words", "two words d", ""),
    ]


def test_a_failed_build_is_an_error_and_no_zero(attempt, sandbox):
    extra = {"environment/Dockerfile": "FROM debian:bookworm-slim\nRUN echo broken; exit 7\n"}
    record = attempt(sandbox, package(extra=extra), "oracle")
    assert (record.rewards, record.error.category) == (None, "image_build")
    assert "broken" in record.error.message


def test_artifacts_are_collected_and_links_are_not_followed(attempt, sandbox, tmp_path):
    (tmp_path / "secret").write_text("host")
    header = "artifacts: [out.txt, {source: /app/d, destination: kept}, link, via/secret, absent]"
    solve = (
        f"{SOLVE}mkdir d; echo x > d/x; ln d/x d/y; mkfifo d/pipe; ln -s {tmp_path} via;"
        f" ln -s {tmp_path}/secret link; cp -P link d; echo log > /logs/artifacts/log"
    )
    record = attempt(sandbox, package(header=header, solve=solve), "oracle")
    kept = {path: file.data for path, file in record.files.items() if path.startswith("artifacts/")}
    assert kept == {
        "artifacts/log": b"log\n",
        "artifacts/out.txt": b"hello\n",
        "artifacts/kept/x": b"x\n",
        "artifacts/kept/y": b"x\n",
    }


def test_scripts_saved_on_windows_run(attempt, sandbox):
    check = "\ufeff#!/bin/bash\r\necho $R > /logs/verifier/reward.txt\r\n"
    task = package(header="verifier: {env: {R: 0.5}}", check=check)
    assert attempt(sandbox, task, "nop").rewards == {"reward": 0.5}


def test_limits_on_turns_and_time_take_effect(attempt, local):
    record = attempt(local, package(fake=script(SOLVE, "rm out.txt")), turn_budget=1)
    assert (record.error.category, record.rewards) == ("trial_budget", {"reward": 1})
    slow = package(header="agent: {timeout_sec: 100}", solve="sleep 600")
    record = attempt(local, slow, "oracle", timeout_multiplier=0.005)
    assert record.error.message == "the agent timed out after 0.5 s"


def test_a_script_that_runs_out_is_an_error(attempt, local):
    record = attempt(local, package(fake=[bash_call(SOLVE)]))
    assert (record.rewards, record.error.category) == (None, "task_config")


def test_data_kept_among_the_hosts_programs_is_hidden(attempt, local):
    task = package(fake=script("ls /usr/share | wc -l"))
    assert printed(attempt(local, task)) != ["0\n"]
    assert printed(attempt(local, task, hidden=(Path("/usr/share"),))) == ["0\n"]


def test_links_left_by_the_agent_never_lead_us_to_write_on_the_host(attempt, local, tmp_path):
    (host := tmp_path / "host").mkdir()
    links = f"rm -rf /logs; for p in logs verifier lib32 .python; do ln -s {host} /$p; done"
    assert attempt(local, package(fake=script(links, SOLVE))).rewards == {"reward": 1}
    assert list(host.iterdir()) == []


def test_docker_limits_memory_and_removes_its_container(attempt, docker, scratch):
    header = "---\nsandbox: {network_mode: no-network, memory_mb: 200}\n---\nx"
    look = "id -un; cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/*/memory.limit_in_bytes 2>&-; :"
    record = attempt(docker, package(fake=script(look), extra={"task.md": header}))
    assert printed(record) == [f"agent\n{200 * 2**20}\n"]
    ours = {"label": f"trialbook.owner={scratch.owner}"}
    assert engine.client().containers(all=True, filters=ours) == []
