"""The keys of each run config dialect."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from runner.formats.schema import Count, Name, Table, unsupported

Names = Annotated[list[Name], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Concurrency = Annotated[int, Field(ge=1, le=256)]
Repeats = Annotated[int, Field(ge=1, le=1000)]
Retries = Annotated[int, Field(ge=0, le=20)]
Temperature = Annotated[float, Field(ge=0, le=2)]
Multiplier = Annotated[float, Field(gt=0, le=1000)]
Location = Annotated[str, Field(min_length=1, max_length=2000, pattern=r"^[^\x00-\x1f]*$")]

_BENCHFLOW = unsupported(
    "base_image_override context_root reasoning_effort reviewer sandbox_locked_paths skills_dir"
    " separate_verifier_include skill_creator_dir usage_proxy usage_proxy_advertised_base_url"
    " usage_proxy_bind_host usage_proxy_port usage_proxy_url agent_idle_timeout"
    " agent_idle_timeout_sec sandbox_setup_timeout retry",
    allow_cloud_metadata="false",
    codex_apps_policy="disabled",
    fresh_install="false",
    harness="acp",
    integrity="off",
    sandbox_user="agent",
    self_gen_no_internet="false",
    separate_verifier="false",
    skill_mode="no-skill",
    usage_tracking="auto",
    verifier_sandbox="task",
)


class ModelKeys(Table):
    """Keys that every dialect takes."""

    use_fake_model: bool | None = None
    temperature: Temperature | None = None
    proxy: Location | None = None


class RunConfig(ModelKeys):
    """BenchFlow's run config: one system on one folder of tasks."""

    tasks_dir: Location | None = None
    agent: Name | None = None
    model: Annotated[Name | None, BeforeValidator(lambda name: name or None)] = None
    environment: Name | None = None
    concurrency: Concurrency | None = None
    include: Names = []
    exclude: Names = []
    n_tasks: Count | None = None
    max_retries: Retries | None = None
    jobs_dir: Location | None = None
    extra_instruction: str | None = None
    timeout_multiplier: Multiplier | None = None
    turn_budget: Count | None = None
    suite: Name | None = None
    trials: Repeats | None = None

    aliases = {"sandbox": "environment"}
    unsupported = _BENCHFLOW | unsupported(
        "accept_deviations agent_env agent_env_keys budget build_concurrency checkpoints"
        " config_override dataset_name dataset_task_digests dataset_version environment_manifest"
        " prompts retry_from_checkpoint retry_prompt sample_seed seeds source source_provenance"
        " token_budget warm_pool",
        checkpoint_keep="3",
        freeze_workspace="false",
        job_mode="parallel-independent",
        keep_sandbox="never",
        loop_strategy="single-shot",
        retry_resume_session="false",
        skip_install="false",
    )


class AgentEntry(Table):
    name: Name
    model_name: Name | None = None

    unsupported = unsupported(
        "concurrency_group env n_concurrent reasoning_effort", harness="acp", skip_install="false"
    )


class DatasetEntry(Table):
    path: Location
    task_names: Names = []
    exclude_task_names: Names = []
    n_tasks: Count | None = None


class EnvironmentEntry(Table):
    type: Name | None = None

    unsupported = unsupported("env kwargs", force_build="false", delete="true")


class Orchestrator(Table):
    n_concurrent_trials: Concurrency | None = None

    unsupported = unsupported("retry", type="local", quiet="false")


class JobConfig(ModelKeys):
    """BenchFlow's YAML job config: every agent on every dataset."""

    agents: Annotated[list[AgentEntry], Field(min_length=1)]
    datasets: list[DatasetEntry] = []
    n_attempts: Repeats | None = None
    n_concurrent_trials: Concurrency | None = None
    orchestrator: Orchestrator = Orchestrator()
    environment: Annotated[
        EnvironmentEntry, BeforeValidator(lambda v: {"type": v} if isinstance(v, str) else v)
    ] = EnvironmentEntry()
    include: Names = []
    exclude: Names = []
    jobs_dir: Location | None = None

    aliases = {
        "sandbox": "environment",
        "includes": "include",
        "include_tasks": "include",
        "excludes": "exclude",
        "exclude_tasks": "exclude",
    }
    unsupported = _BENCHFLOW | unsupported(
        "agent_setup_timeout_multiplier agent_timeout_multiplier verifier_timeout_multiplier"
        " environment_build_timeout_multiplier extra_instruction_paths extra_instructions job_name"
        " metrics tasks verifier user_agent artifacts source_jobs",
        timeout_multiplier="1.0",
        quiet="false",
        install_only="false",
        debug="false",
    )


class ChalkConfig(ModelKeys):
    """Chalk's JSON run config: one model on one task."""

    run_id: Name
    task_id: Name
    model: Name
    agent: Name = "builtin"

    unsupported = unsupported(
        "model_api_key rubric_judge_api_key rubric_judge_model reasoning_effort max_output_tokens"
        " turn_limit step_time_limit_seconds step_context_window_limit transcript_file"
        " extra_config backend_uri mcp_server_config websocket_config",
        use_hints="true",
        on_step_time_limit="error",
        on_step_context_window_limit="error",
        inject_time_remaining_counter="true",
        inject_context_remaining_counter="true",
        save_artifacts="true",
    )


class Flags(RunConfig):
    """What a command line sets on top of a config."""

    agents: Names = []
    models: Names = []


def given(table: Table, *names: str) -> dict[str, Any]:
    values = {name: getattr(table, name) for name in names}
    return {name: value for name, value in values.items() if value not in (None, [])}
