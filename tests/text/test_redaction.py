import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.capture.turns import Part, Turn, redacted
from afterword.text.redaction import redact, redact_surely
from afterword_hooks.transcripts.reader import excerpt
from afterword_hooks.transcripts.web import Page
from benchmark_redaction import cases, is_removed

# Put together here, so that no scanner takes this file for a leak.
TAIL = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
KEY = "PRIVATE" + " KEY"
SHAPES = cases("tuning")
PLAIN = [case["text"] for case in cases("plain")]
TEXTS = PLAIN + [case["text"].replace("@@", case["value"], 1) for case in SHAPES]
MIXTURES = st.builds(
    str.join, st.sampled_from([" ", "\n", ", ", ""]), st.lists(st.sampled_from(TEXTS), max_size=5)
)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        *(
            ("use {} here", prefix + TAIL)
            for prefix in ("ghp_", "sk-", "sk-ant-api03-", "sk_live_", "xoxb-", "AIza", "hf_")
        ),
        ("id {}.", "AKIA" + TAIL[:16].upper()),
        ("密钥是{}。", "ghp_" + TAIL),
        ("jwt {}", f"eyJ{TAIL}.eyJ{TAIL}.{TAIL}"),
        ("a\n{}\nb", f"-----BEGIN RSA {KEY}-----\n{TAIL}\nabc=\n-----END RSA {KEY}-----"),
        ("{}\n\nwhy is it cut?", f"-----BEGIN OPENSSH {KEY}-----\n{TAIL}\n{TAIL}"),
        ("postgres://shop:{}@db:5432/shop", "hunter2"),
        ("postgres://shop:{}@db/shop", "p@ss:word"),
        ("postgres://shop:{}@db/shop", "pa/ss#word"),
        ("redis://:{}@cache", "swordfish"),
        ("https://{}@example.com/a.git", TAIL),
        ("https://example.com/x?access_token={}&page=2", TAIL),
        ("DB_PASSWORD={}\nPORT=80", "swordfish"),
        ("export STRIPE_SECRET_KEY='{}'", "two words"),
        ("AWS_SECRET_ACCESS_KEY={}", f"{TAIL}/+x"),
        ("aws_secret_access_key = {}", f"{TAIL}/+x"),
        ("PGPASSWORD={} psql", "swordfish"),
        ("db_password={}", "swordfish"),
        ("  POSTGRES_PASSWORD: {}\r\n", "swordfish"),
        ('{{"apiKey": "{}", "n": 1}}', "swordfish"),
        ('{{\\"password\\": \\"{}\\"}}', "swordfish"),
        ("password: {}", "hunter22"),
        ("the password for staging is {} ok", "Tr0ub4dor&3"),
        ("curl -H 'Authorization: Bearer {}' x", "abc.def-ghi"),
        ("curl -H 'X-API-Key: {}' x", TAIL),
        ("curl -u admin:{} x", "swordfish"),
        ("mysql -u root -p{} shop", "swordfish"),
        ("deploy --token {}", TAIL),
        ("Server=db;Password={};Pooling=true", "swordfish"),
        *(
            (text, "swordfish")
            for text in (
                *("ALTER ROLE shop WITH PASSWORD '{}';", "ALTER USER bob PASSWORD '{}'"),
                *("CREATE ROLE bob WITH LOGIN ENCRYPTED PASSWORD '{}'", "bob:{}@tcp(db:3306)/a"),
                *("DB_PASSWORD_STAGING={}", "GITHUB_TOKEN_CI={}", "DBPASS={}", "REDIS_PASS={}"),
                "auth: {{user: 'bob', pass: '{}'}}",
                *('const apiKey: string = "{}"', 'API_KEY: str = "{}"', "<password>{}</password>"),
                *("ENV DB_PASSWORD {}", "- name: DB_PASSWORD\n  value: {}", 'API key: "{}"'),
                *("docker login -u bob -p {} host", "sshpass -p {} ssh a", "redis-cli -a {} ping"),
            )
        ),
        *(
            (text, TAIL[:16])
            for text in (
                *("API_KEY_OPENAI={}", "STRIPE_SECRET_EU={}", "MAPS_KEY={}", '"token": "{}"'),
                *("**Password:** {}", "my API key is {}", "the api key: {}", "_authToken={}"),
                *("routing_secret: {}", "AZURE_STORAGE_KEY={}", "PROJECT_TOKEN={}"),
                "aws configure set aws_secret_access_key {}",
                'Asked "What is the database password?", I answered: {}',
            )
        ),
        ("JWT_KEY={}", f"/{TAIL}="),
        ("aws_secret_access_key = {}", f"/{TAIL}/x"),
        ("Server=db;Password={};", "sword.fish"),
        ("password: {}", "Pa55.word"),
        ("token: {}", "550e8400-e29b-41d4-a716-446655440000"),
    ],
)
def test_a_secret_goes_and_its_surroundings_stay(text, secret):
    cleaned = redact(text.format(secret))
    assert cleaned == text.format("[redacted]")
    assert redact(cleaned) == cleaned


@pytest.mark.parametrize(
    "text",
    [
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 and 550e8400-e29b-41d4-a716-446655440000",
        "MAX_TOKENS=4096 and max_tokens: 100000",
        "API_KEY=$OPENAI_API_KEY and TOKEN=${TOKEN} and SECRET=<your key>",
        "password = request.form['password']",
        "def login(password: str, token: Optional[str] = None):",
        "connect(user=user, password=password)",
        "token = generate_token_v2(user)",
        "SECRET_KEY = os.environ['SECRET_KEY']",
        "the password is wrong, and the token is expired",
        "git@github.com:acme/shop.git and http://localhost:3000/@me and ssh://git@host:22/a",
        "task-runner-with-a-very-long-name and sk-learn",
        "use Bearer authentication",
        "PRIMARY_KEY=id and CACHE_KEY=users and SORT_KEY=created_at",
        "pwd: /home/dev/shop2",
        "Staging auth is OAuth2, and the first pass was 1500ms",
        "The token is base64-encoded. The password is SHA256-hashed.",
        "Unexpected token: 'export'",
        'fetch(url, {credentials: "include"})',
        'eos_token = "</s>" and tokenizer = "bert-base-v2" and PAD_TOKEN="[PAD]"',
        "TOKEN: str",
        "connect(host, password=db_password )",
        "CACHE_KEY=products:v2 TOKEN_URL=https://example.com/oauth2/token TOKEN_TTL=86400000",
        'PASSWORD_MIN_LENGTH=12 and passwordError = "Too short" and secretName: "db-creds"',
        '<li key="item123"> and author: bob1984 and passed: 1234567',
        "docker run mysql -p3306:3306",
        "fn f(token: &Token) {}",
        "http://localhost:8080?email=a@b.com",
        '<Private path="/admin"> guards it, as does <Private path="/a" />. We picked Kafka.',
        "List<Private> items = load();",
        "Wrap it in `<private>` tags.",
    ],
)
def test_code_and_talk_about_secrets_stay(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>x\ny</private> b <PRIVATE>z</Private> c", "a [private] b [private] c"),
        ("a <private>x <private>y</private> z</private> b", "a [private] b"),
        ("a <private>never closed", "a [private]"),
        ("密钥<private>never closed", "密钥[private]"),
        ("a <Private>never closed", "a [private]"),
        ('List<Private> a; <Private why="b">x</Private> c', "List<Private> a; [private] c"),
        ("a </private> b", "a </private> b"),
    ],
)
def test_private_spans_go(text, kept):
    assert redact(text) == kept


@given(st.text(), st.text())
def test_a_token_goes_whatever_stands_around_it(before, after):
    assert TAIL not in redact(f"{before} ghp_{TAIL} {after}")


def test_every_shape_that_the_rules_were_tuned_on_goes():
    assert [case["text"] for case in SHAPES if not is_removed(case, redact)] == []


@pytest.mark.parametrize("name", ["held_out", "independent"])
def test_nine_in_ten_of_the_shapes_that_they_were_not_tuned_on_go(name):
    held_out = cases(name)
    assert sum(is_removed(case, redact) for case in held_out) >= 0.9 * len(held_out)


def test_plain_text_that_resembles_a_secret_stays():
    assert [text for text in PLAIN if redact(text) != text] == []


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize(
    "text", ['{"password": "swordfish"}', "db:\n\tpassword: swordfish\nport: 80"]
)
def test_a_secret_goes_from_text_that_json_has_escaped(text, depth):
    for _ in range(depth):
        text = json.dumps(text)
    assert redact(text) == text.replace("swordfish", "[redacted]")


def test_a_secret_goes_wherever_its_text_repeats_it():
    text = "DB_PASSWORD={0}\nI tried {0} twice."
    assert redact(text.format("Tr0ub4dor&3")) == text.format("[redacted]")


@pytest.mark.parametrize("text", ["API_KEY={} npm start", "the key is {} now", 'token: "{}"'])
def test_all_of_a_long_value_goes(text):
    assert redact(text.format(TAIL * 40)) == text.format("[redacted]")


def test_letters_of_other_scripts_do_not_shift_a_removal():
    text = "İİ 🔑 “DB_PASSWORD={0}” 密码：{0}。 mysql -p{0} shop"
    assert redact(text.format("hunter22")) == text.format("[redacted]")


def test_talk_between_a_private_keys_first_and_last_lines_stays():
    text = f"It opens with `-----BEGIN {KEY}-----` and ends with `-----END {KEY}-----`."
    assert redact(text) == text


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (f"<private>a</private> API_KEY={TAIL}", "<private>a</private> API_KEY=[redacted]"),
        ("mongosh -u app -p Tr0ub4dor", "mongosh -u app -p [redacted]"),
        (
            "A_TOKEN=[redacted] --db-password hunter22",
            "A_TOKEN=[redacted] --db-password [redacted]",
        ),
        ("DB_PASSWORD=postgres", "DB_PASSWORD=postgres"),
        (f"try {TAIL} instead", f"try {TAIL} instead"),
    ],
)
def test_the_surest_rules_take_only_what_cannot_be_plain_text(text, kept):
    assert redact_surely(text) == kept


@given(MIXTURES)
def test_redacting_again_changes_nothing(text):
    for rules in (redact, redact_surely):
        assert rules(rules(text)) == rules(text)


@given(MIXTURES)
def test_the_surest_rules_remove_nothing_that_the_others_keep(text):
    kept = iter(redact_surely(text).replace("[redacted]", ""))
    assert all(letter in kept for letter in redact(text).replace("[redacted]", ""))


def test_no_text_of_a_turn_keeps_a_secret():
    token = f"ghp_{TAIL}"
    turn = Turn("session", "id", None, token, [Part("prompt", token)], [token], token, token)
    turn.pages = [Page(f"https://x.test/?key={token}", token, token)]
    assert TAIL not in repr(redacted(turn))


def test_a_private_span_that_opens_in_the_part_that_a_hook_cuts_out_stays_private():
    output = "fine\n" * 5000 + "<private>\n" + "error: walrus\n" * 5000 + "</private> the end"
    kept = redact(excerpt(output))
    assert ("walrus" in kept, kept.endswith("[private] the end")) == (False, True)
