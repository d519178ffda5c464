import pytest

from ycrash_mcp.redact.prose import mask_data, mask_prose


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("login password=hunter2 ok", "login password=* ok"),
        ("login password: hunter2, user: bob", "login password: *, user: bob"),
        ("Config(secret = hunter2)", "Config(secret = *"),
        ('{"user":"bob","apiKey":"hunter \\" 2","n":1}', '{"user":"bob","apiKey":*,"n":1}'),
        ('"{\\"token\\":\\"hunter 2\\",\\"n\\":1}"', '"{\\"token\\":*,\\"n\\":1}"'),
        ("Authorization: Basic aHVudGVyMg==\nHost: shop", "Authorization: *\nHost: shop"),
        ("{Authorization=Basic aHVudGVyMg==, Host=shop}", "{Authorization=* Host=shop}"),
        ("Cookie: a=1; JSESSIONID=hunter2", "Cookie: *"),
        ("sent Bearer abcdefghijklmnop1234 twice", "sent Bearer * twice"),
        ("got eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln back", "got * back"),
        ("jdbc:mysql://sa:hunter2@db/shop", "jdbc:mysql://sa:*@db/shop"),
    ],
)
def test_secrets_in_a_log_line_are_masked(text, shown):
    assert mask_prose(text) == shown.replace("*", "********")


@pytest.mark.parametrize(
    "text",
    [
        "BadCredentialsException: Bad credentials",
        "at auth.TokenFilter.check(TokenFilter.java:42)",
        "GET http://auth:8080/login took 12 ms",
        "Connection refused: auth-service:8443",
        "order 17: paid at 12:30:01",
    ],
)
def test_what_an_incident_is_solved_by_stays(text):
    assert mask_prose(text) == text


def test_a_counter_is_shown_but_a_numeric_secret_is_not():
    assert [mask_data(name, 17) for name in ("AuthFailures", "TOKEN_COUNT", "cardPin")] == [
        17,
        17,
        "********",
    ]


def test_data_is_masked_by_the_name_that_it_stands_under():
    data = {
        "Passwords": ["a"],
        "AuthEnabled": True,
        "Args": ["--token", "b", "--port", "80"],
        "N": {"pin": 1},
    }
    assert mask_data("Settings", data) == {
        "Passwords": "********",
        "AuthEnabled": True,
        "Args": ["--token", "********", "--port", "80"],
        "N": {"pin": "********"},
    }
