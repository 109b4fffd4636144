import re
from pathlib import Path

import pytest

from afterword.config.settings import Settings, load_settings
from afterword.core.errors import CannotStart
from afterword.db.connection import locate


def test_the_working_directorys_env_file_is_never_read(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("AFTERWORD_URL=https://elsewhere.example\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("AFTERWORD_ENV_FILE")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    assert load_settings().url is None
    assert load_settings(Path(".env")).url == "https://elsewhere.example"


def test_an_env_file_as_windows_saves_it(tmp_path):
    text = (
        "\ufeffAFTERWORD_PORT=9\r\n\r\nafterword_api_keys=a, b\r\nAFTERWORD_TIMEZONE=asia/tokyo\r\n"
    )
    (tmp_path / "env").write_bytes(text.encode())
    settings = load_settings(tmp_path / "env")
    assert (settings.port, settings.keys(), str(settings.zone)) == (9, ["a", "b"], "Asia/Tokyo")


@pytest.mark.parametrize(
    ("name", "value"),
    [("PORT", "http"), ("TIMEZONE", "Mars/Base"), ("DATABASE_URL", "mysql://a:swordfish@b/c")],
)
def test_a_bad_setting_is_named_without_its_secret(monkeypatch, name, value):
    monkeypatch.setenv(f"AFTERWORD_{name}", value)
    with pytest.raises(CannotStart, match=f"^AFTERWORD_{name}: ") as refusal:
        load_settings()
    assert "swordfish" not in str(refusal.value)


def test_a_child_process_gets_the_same_settings(monkeypatch):
    settings = load_settings(api_keys="a,b", models=False, database_url="postgres://u:p@h/d")
    for name, value in settings.environment().items():
        monkeypatch.setenv(name, value)
    assert load_settings() == settings


def test_the_example_file_describes_every_setting():
    example = (Path(__file__).parents[2] / ".env.example").read_text()
    described = set(re.findall(r"^# ?AFTERWORD_(\w+)=", example, re.MULTILINE))
    assert described == {name.upper() for name in Settings.model_fields}


def test_a_password_file_as_windows_saves_it(tmp_path):
    file = tmp_path / "password"
    file.write_bytes(b"\xef\xbb\xbfopen sesame\r\n")
    settings = Settings(database_url="postgresql://me@localhost/db", database_password_file=file)
    assert locate(settings).arguments["password"] == "open sesame"
