import pytest

from ycrash_mcp.redact import MASK, looks_secret, mask_text
from ycrash_mcp.redact.prose import mask_value


@pytest.mark.parametrize(
    "name",
    [
        "password",
        "DB_PASSWD",
        "apiKey",
        "-Dkey",
        "AWS_SECRET_ACCESS_KEY",
        "trustStorePassword",
        "PGPASSWORD",
        "jwt",
    ],
)
def test_secret_looking_names(name):
    assert mask_value(name, "hush") == MASK


@pytest.mark.parametrize(
    "name", ["-XX:MaxGCPauseMillis", "bypass", "author", "tokenizer", "keyboard", "PATH"]
)
def test_ordinary_names(name):
    assert not looks_secret(name)


@pytest.mark.parametrize(
    "text",
    [
        "-Ddb.password=hush",
        "-Ddb.password=hush hush",
        '-Ddb.password="hush -hush"',
        "--api-key hush",
        "-Durl=jdbc:postgresql://app:hush@db/x",
        "-Durl=jdbc:postgresql://db/x?user=a&password=hush",
        "-Durl=jdbc:oracle:thin:app/hush@db",
        "-javaagent:a.jar=host=h,token=hush",
    ],
)
def test_a_secret_is_masked_and_its_neighbours_are_kept(text):
    masked = mask_text(f"-Xmx1g {text} -XX:NewRatio=2")
    assert "hush" not in masked
    assert masked.startswith("-Xmx1g -")
    assert masked.endswith(" -XX:NewRatio=2")


@pytest.mark.parametrize("value", ['{"db": {"password": "hush"}}', "Authorization: Basic hush"])
def test_a_secret_inside_an_innocent_variable(value):
    assert "hush" not in mask_value("SPRING_APPLICATION_JSON", value)
