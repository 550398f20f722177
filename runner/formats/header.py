"""The keys of a task.md header."""

from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator, model_validator

from runner.formats.schema import Count, Name, Seconds, Table, Variables, unsupported

DEFAULT_AGENT_SECONDS = 3600.0

NetworkMode = Literal["no-network", "public", "allowlist", "denylist"]


def _inside(path: str) -> str:
    if ".." in PurePosixPath(path).parts or "\0" in path:
        raise ValueError("must not hold '..' or a NUL.")
    return path


InnerPath = Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(_inside)]


class Author(Table):
    name: str
    email: str | None = None


class About(Table):
    name: str
    version: str = ""
    description: str = ""
    authors: list[Author] = []
    keywords: list[str] = []


class AgentKeys(Table):
    timeout_sec: Seconds = DEFAULT_AGENT_SECONDS
    prompt_prefix: str | None = None
    turn_budget: Count | None = None

    unsupported = unsupported("token_budget network_mode allowed_hosts", user="agent")


class VerifierKeys(Table):
    timeout_sec: Seconds = 600.0
    env: Variables = {}
    reward_range: tuple[float, float] = (0.0, 1.0)

    aliases = {"environment": "sandbox", "environment_mode": "sandbox_mode"}
    unsupported = unsupported(
        "submission_files collect required_tools optional_tools network_mode allowed_hosts sandbox"
        " judge memory hardening pytest_plugins pytest_plugin_releases",
        type="test-script",
        workspace_recovery="false",
        user="root",
        sandbox_mode="shared",
        service="main",
    )

    @field_validator("reward_range")
    @classmethod
    def _holds_zero_and_one(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if bounds[0] > 0 or bounds[1] < 1:
            raise ValueError("must include both 0 and 1.")
        return bounds


class OracleKeys(Table):
    timeout_sec: Seconds | None = None
    env: Variables = {}


class SandboxKeys(Table):
    network_mode: NetworkMode = "public"
    allow_internet: bool = True
    docker_image: Name | None = None
    build_timeout_sec: Seconds = 600.0
    cpus: Count = 1
    memory_mb: Count = 2048
    storage_mb: Count = 10240
    workdir: InnerPath | None = None
    env: Variables = {}

    aliases = {"image": "docker_image"}
    unsupported = unsupported(
        "allowed_hosts blocked_urls blocked_hosts gpu_types mcp_servers tpu skills_dir healthcheck"
        " setup_commands bugswarm_image_tag memory storage",
        os="linux",
        gpus="0",
        allow_cloud_metadata="false",
        require_cloud_metadata_block="false",
    )

    @field_validator("workdir")
    @classmethod
    def _below_the_root(cls, path: str) -> str:
        if not path.startswith("/") or len(PurePosixPath(path).parts) < 2:
            raise ValueError("must be an absolute path below '/'.")
        return "/" + "/".join(PurePosixPath(path).parts[1:])

    @property
    def has_network(self) -> bool:
        return self.network_mode == "public" and self.allow_internet


class Artifact(Table):
    source: InnerPath
    destination: InnerPath | None = None

    unsupported = unsupported("exclude", service="main")

    @model_validator(mode="before")
    @classmethod
    def _from_a_path(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str) else value

    @field_validator("destination")
    @classmethod
    def _relative(cls, path: str) -> str:
        if path.startswith("/") or not PurePosixPath(path).parts:
            raise ValueError("must be a relative path.")
        return path


class Header(Table):
    schema_version: str = "1.3"
    name: str | None = None
    image: Name | None = None
    task: About | None = None
    metadata: dict[str, Any] = {}
    source: str | None = None
    reward: dict[str, Any] = {}
    preference: dict[str, Any] = {}
    agent: AgentKeys = AgentKeys()
    verifier: VerifierKeys = VerifierKeys()
    oracle: OracleKeys = OracleKeys()
    sandbox: SandboxKeys = SandboxKeys()
    artifacts: list[Artifact] = []

    aliases = {"solution": "oracle", "environment": "sandbox", "version": "schema_version"}
    unsupported = unsupported(
        "steps multi_step_reward_strategy agents scenes user benchflow profile"
    )

    @field_validator("schema_version")
    @classmethod
    def _major_one(cls, version: str) -> str:
        if version.partition(".")[0] != "1":
            raise ValueError(f"must be 1.x, not '{version}'.")
        return version
