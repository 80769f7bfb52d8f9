"""Every setting, read from the environment or from `.env`. docs/settings.md describes them."""

import os
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal

from dotenv import dotenv_values
from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from .errors import InputError, unknown

ENV_FILE = ".env"
ENV_ENCODING = "utf-8-sig"


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


AnyCase = BeforeValidator(_lowered)
Words = Annotated[list[str], NoDecode, BeforeValidator(split_commas), AnyCase]
Place = Annotated[Path, AfterValidator(Path.expanduser)]
Opening = Literal["runs", "policies", "remote", "models"]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_file=ENV_FILE, env_file_encoding=ENV_ENCODING, env_ignore_empty=True, extra="ignore", frozen=True
    )

    device: Annotated[Literal["auto", "cuda", "cpu"], AnyCase] = "auto"
    engine: Annotated[Literal["auto", "exact", "reference"], AnyCase] = "auto"
    precision: Annotated[str, AnyCase] = ""
    dlab_bind: str = "127.0.0.1"
    dlab_listen: str = ""
    dlab_hosts: Words = []
    dlab_key: SecretStr | None = None
    dlab_policy_key: SecretStr | None = None
    dlab_open: Annotated[list[Opening], NoDecode, BeforeValidator(split_commas), AnyCase] = []
    dlab_data: Place = Field(default_factory=lambda: user_data_path("decisionlab", appauthor=False))
    models_dir: Place = Path("models")
    models_file: Place = Path("models.toml")
    load_order: Words = []
    default_model: str = ""
    trusted_modeling_sha256: Words = []
    lightdec_variant: Annotated[Literal["fp16", "int8"], AnyCase] = "fp16"

    audit_rate: float = Field(0.02, ge=0, le=1)
    audit_days: float = Field(30, ge=0)
    alarm_webhook: SecretStr | None = None  # its address is often its password

    max_body_bytes: PositiveInt = 262_144
    max_upload_bytes: PositiveInt = 104_857_600
    max_pending_decides: PositiveInt = 4
    max_queued_calls: PositiveInt = 1024
    max_options: PositiveInt = 40
    max_decide_seconds: PositiveFloat = 120

    lightdec_arthur_repo: str = "Falconsai/LightDec_Arthur"
    lightdec_v2_repo: str = "Falconsai/LightDec_V2"
    reflux_laya_repo: str = "yasserrmd/enterprise-reflux-laya-v21"
    laya_repo: str = "convaiinnovations/laya"
    laya_fallback_repo: str = ""
    hf_token: SecretStr | None = None

    api_base_url: str = ""
    model_name: str = ""

    # Hugging Face sets these.
    space_id: str = ""
    space_host: Words = []
    spaces_zero_gpu: bool = False

    @field_validator("dlab_key", "dlab_policy_key")
    @classmethod
    def _usable_key(cls, key: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if key is None:
            return None
        text = key.get_secret_value().strip()
        if not (text and text.isascii() and text.isprintable()):
            raise ValueError("A key travels in an HTTP header, so it must be printable ASCII")
        if SecretStr(text) == info.data.get("dlab_key"):
            raise ValueError("It must differ from DLAB_KEY")
        return SecretStr(text)

    @field_validator("alarm_webhook")
    @classmethod
    def _web_address(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("It must start with http:// or https://")
        return url

    @property
    def reachable(self) -> bool:
        """Whether other people can reach the lab: on a Space, on a network, or through a reverse proxy."""
        return bool(self.space_id) or not all(map(is_loopback, [self.dlab_bind, *self.dlab_hosts]))

    @property
    def trained_dir(self) -> Path:
        """Where models trained in the page go, because `models_dir` may be read-only."""
        return self.dlab_data / "models"

    @property
    def surveys_dir(self) -> Path:
        return self.dlab_data / "surveys"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def secret(variable: str) -> str | None:
    """The key held by a named variable, in the environment or in `.env`."""
    return os.environ.get(variable) or dotenv_values(ENV_FILE, encoding=ENV_ENCODING).get(variable) or None


def _export_hub_variables() -> None:
    """The Hub's client reads only the environment, as it is imported."""
    for name, value in dotenv_values(ENV_FILE, encoding=ENV_ENCODING).items():
        if name.startswith("HF_") and name != "HF_TOKEN" and value:
            os.environ.setdefault(name, value)


def load_settings(**overrides: Any) -> Settings:
    if strangers := [name for name in overrides if name not in Settings.model_fields]:
        raise InputError(unknown("setting", strangers[0], Settings.model_fields))
    try:
        _export_hub_variables()
        return Settings(**overrides)
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        raise InputError(f"The setting {str(first['loc'][0]).upper()} is not valid. {reason}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{ENV_FILE} is not UTF-8 text. Save it again as UTF-8.") from None
