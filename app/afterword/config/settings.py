"""Reads the `AFTERWORD_*` settings, checks them, and says what follows from them."""

import ipaddress
import os
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit
from zoneinfo import ZoneInfo, available_timezones

import platformdirs
import tzlocal
from pydantic import SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import SettingsConfigDict

from afterword.config.fields import PREFIX, SettingFields
from afterword.core import limits
from afterword.core.errors import CannotStart
from afterword.core.scope import DEFAULT_USER, Scope
from afterword.schemas.requests import faults_of
from afterword_hooks.address import local_url

if TYPE_CHECKING:
    from afterword.core.traces import Collector

_TRACES_PATH = "/v1/traces"
_ALLOWLIST_ENTRY = re.compile(rf"@?([\w-]+)(?:\s*[=:]\s*(\S.{{0,{limits.NAME_CHARS - 1}}}))?")
URLS = ("url", "public_url", "github_url", "otlp_url", "llm_url", "embed_url", "rerank_url")


@cache
def _zones() -> dict[str, str]:
    """Maps each time zone's lower-case name to its name. Listing them opens hundreds of files."""
    return {name.lower(): name for name in available_timezones()}


class Settings(SettingFields):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_ignore_empty=True,
        env_file_encoding="utf-8-sig",
        extra="ignore",
        frozen=True,
        validate_by_name=True,
    )

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        if name is None:
            return None
        if known := _zones().get(name.lower()):
            return known
        raise ValueError(f"{name!r} is not a time zone; use a name such as Europe/Paris")

    @field_validator("llm_provider", mode="before")
    @classmethod
    def _not_the_sdk(cls, given: object) -> object:
        if str(given).strip().lower() == "claude-agent-sdk":
            raise ValueError("choose claude-code instead, and sign in with `claude auth login`")
        return given

    @field_validator("llm_key")
    @classmethod
    def _no_subscription_token(cls, key: SecretStr | None) -> SecretStr | None:
        if key and key.get_secret_value().strip().startswith("sk-ant-oat"):
            raise ValueError(
                "this is a Claude subscription's token, which only Claude Code may hold; remove "
                "it, and set AFTERWORD_LLM_PROVIDER=claude-code"
            )
        return key

    @field_validator("dream_hour", mode="before")
    @classmethod
    def _hour_or_off(cls, given: object) -> int | str:
        text = str(given).strip().lower()
        if text in ("off", "false", "no", "never"):
            return "off"
        if not (text.isdecimal() and int(text) < 24):
            raise ValueError("expected an hour from 0 to 23, or off")
        return int(text)

    @field_validator(*URLS)
    @classmethod
    def _http_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("expected a URL such as http://127.0.0.1:8765")
        return parts.geturl().rstrip("/")

    @field_validator("github_client_secret")
    @classmethod
    def _with_its_id(cls, secret: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if bool(secret) != bool(info.data.get("github_client_id")):
            raise ValueError("set both it and AFTERWORD_GITHUB_CLIENT_ID, or neither")
        return secret

    @field_validator("trusted_proxies")
    @classmethod
    def _networks(cls, listed: str) -> str:
        return ",".join(str(ipaddress.ip_network(entry.strip())) for entry in listed.split(","))

    @field_validator("github_allowlist")
    @classmethod
    def _logins(cls, entries: list[str]) -> list[str]:
        _users_by_login(entries)
        return entries

    @field_validator("rerank_url")
    @classmethod
    def _self_hosted_needs_url(cls, url: str | None, info: ValidationInfo) -> str | None:
        if url is None and (provider := info.data.get("rerank_provider")) in ("tei", "infinity"):
            raise ValueError(f"say where {provider} runs, such as http://127.0.0.1:8080")
        return url

    @field_validator("embed_model", "rerank_model")
    @classmethod
    def _absolute_path(cls, name: str | None, info: ValidationInfo) -> str | None:
        """A relative path is told from a hub's `owner/name` by its leading dot."""
        is_local = info.data.get(str(info.field_name).replace("model", "provider")) == "local"
        if name and is_local and name.startswith((".", "~", "/")):
            return str(Path(name).expanduser().absolute())
        return name

    @field_validator("embed_query_prefix", "embed_passage_prefix")
    @classmethod
    def _ends_in_space(cls, prefix: str | None) -> str | None:
        """A settings file loses the space after `query:`."""
        return f"{prefix} " if prefix and prefix.endswith(":") else prefix

    @field_validator("database_url")
    @classmethod
    def _postgres_url(cls, url: SecretStr | None) -> SecretStr | None:
        if url is None:
            return None
        scheme, _, rest = url.get_secret_value().strip().partition("://")
        # SQLAlchemy's spelling, postgresql+asyncpg://, names the same database.
        if scheme.lower().partition("+")[0] not in ("postgres", "postgresql"):
            raise ValueError("expected a URL such as postgresql://user@host/database")
        return SecretStr(f"postgresql://{rest}")

    @cached_property
    def zone(self) -> tzinfo:
        if self.timezone:
            return ZoneInfo(self.timezone)
        try:
            return tzlocal.get_localzone()
        except (KeyError, ValueError):
            return UTC

    @property
    def base_url(self) -> str:
        """Where a browser finds this server."""
        return self.public_url or local_url(self.host, self.port)

    @property
    def has_sign_in(self) -> bool:
        return self.github_client_secret is not None

    @property
    def is_guarded(self) -> bool:
        """Whether a request needs a key or a token."""
        return self.has_sign_in or bool(self.keys())

    @cached_property
    def allowed_logins(self) -> dict[str, str]:
        """Each GitHub login that may sign in, with its user."""
        return _users_by_login(self.github_allowlist) if self.has_sign_in else {}

    @property
    def trace_collector(self) -> "Collector | None":
        """Where traces go. No other program's variable turns them on."""
        # OpenTelemetry is slow to import, and the commands that only call a server never need it.
        from afterword.core.traces import Collector

        url = self.otlp_url
        listed = self.otlp_headers.get_secret_value() if self.otlp_headers else ""
        pairs = (pair.partition("=") for pair in listed.split(","))
        headers = {name.strip(): unquote(value).strip() for name, _, value in pairs if name.strip()}
        if self.logfire_token:
            headers["Authorization"] = token = self.logfire_token.get_secret_value().strip()
            region = "eu" if re.match(r"pylf_v\d+_eu_", token) else "us"
            url = url or f"https://logfire-{region}.pydantic.dev"
        return Collector(url.removesuffix(_TRACES_PATH) + _TRACES_PATH, headers) if url else None

    def scope(self, user_id: str, now: datetime, project: tuple[str, ...] = ()) -> Scope:
        return Scope(user_id, now, self.zone, project, timedelta(days=self.half_life_days))

    def keys(self) -> list[str]:
        """Lists the admin keys, from `api_keys` and from `api_key_file` once it exists."""
        keys = [key.get_secret_value().strip() for key in self.api_keys]
        if self.api_key_file and self.api_key_file.exists():
            keys += self.api_key_file.read_text(encoding="utf-8-sig").split()
        return keys

    def environment(self) -> dict[str, str]:
        """Returns the environment in which a child process has exactly these settings."""
        inherited = {
            name: value for name, value in os.environ.items() if not name.upper().startswith(PREFIX)
        }
        settings = {f"{PREFIX}{name.upper()}": _as_text(value) for name, value in self}
        return inherited | settings | {f"{PREFIX}ENV_FILE": os.devnull}


def _users_by_login(entries: Sequence[str]) -> dict[str, str]:
    """Reads the GitHub allowlist, in which an entry is `login=user` or a login alone."""
    users: dict[str, str] = {}
    alone = set()
    for entry in entries:
        if not (match := _ALLOWLIST_ENTRY.fullmatch(entry.strip())):
            raise ValueError(f"{entry.strip()[:60]!r} is neither a login nor login=user")
        login, user = match[1].lower(), match[2] or DEFAULT_USER
        if users.setdefault(login, user) != user:
            raise ValueError(f"{login} is given two users")
        if not match[2]:
            alone.add(login)
    if len(alone) > 1:
        one, other = sorted(alone)[:2]
        raise ValueError(
            f"{one} and {other} would share one memory; write {other}={other} for one of its "
            f"own, or {other}={DEFAULT_USER} to share"
        )
    return users


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_as_text, value))
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    return "" if value is None else str(value)


def settings_file(given: Path | None = None) -> Path:
    """Finds the settings file. Only the default one may be missing."""
    if given is None and (named := os.environ.get(f"{PREFIX}ENV_FILE")):
        given = Path(named)
    if given and not given.exists():
        raise CannotStart(f"The settings file {given} does not exist.")
    return given or platformdirs.user_config_path("afterword") / ".env"


def load_settings(env_file: Path | None = None, **overrides: Any) -> Settings:
    """Takes settings from `overrides`, then the environment, then `env_file` or the default file.

    The working directory's `.env` is never read: a cloned repository must not redirect a token.
    """
    env_file = settings_file(env_file)
    given = {name: value for name, value in overrides.items() if value is not None}
    try:
        return Settings(_env_file=env_file, **given)
    except ValidationError as error:
        field, cause = faults_of(error.errors())[0]
        raise CannotStart(f"{PREFIX}{field.upper()}: {cause}") from None
    except UnicodeDecodeError:
        raise CannotStart(f"The settings file {env_file} is not UTF-8; save it as such.") from None
