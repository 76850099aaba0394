"""A secret is masked however it is spelled, and is known by its name."""

import base64
import csv
import html
import io
import json
import os
import random
import shlex
import string
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from warden.config.credentials import is_credential, looks_like_key
from warden.config.redaction import redact
from warden.config.secret_values import secrets_in_variable
from warden.config.spellings import Spellings


def masked(secret, text):
    spellings = Spellings(secret)
    return spellings.mask_ends(spellings.mask_whole(text, text.lower(), "\0"), "\0")


def as_csv(text):
    csv.writer(cell := io.StringIO(), lineterminator="").writerow([text])
    return cell.getvalue()


SPELLINGS = [
    *(str, str.lower, str.upper, repr, ascii, json.dumps, quote, quote_plus, html.escape, shlex.quote, as_csv),
    lambda text: html.escape(html.escape(text)),
    lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
    lambda text: text.replace("'", "''"),
    lambda text: text.encode().lower().decode(),
    lambda text: text.encode().hex(),
]
secrets = st.text("abXY019 <>&'\"\\/+=_-Éé", min_size=2, max_size=90).map(lambda middle: f"Qz{middle}7k")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(secrets)
def test_no_escaping_or_folding_shows_a_secret(secret):
    for spell in SPELLINGS:
        assert masked(secret, f"({spell(secret)})").strip("()'\"") == "\0"


@settings(max_examples=40, deadline=None, derandomize=True)
@given(secrets, st.sampled_from(["", "a:", "ab:", "abc:"]), st.sampled_from(["", ":", ":x"]))
def test_no_base64_shows_a_secret_wherever_it_starts(secret, before, after):
    for encode in (base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes):
        left, _, right = masked(secret, encode(f"{before}{secret}{after}".encode()).decode()).partition("\0")
        assert (len(left) * 6 <= len(before) * 8, len(right.strip("\n=")) <= 2 * len(after)) == (True, True)


def test_a_plain_word_is_masked_only_as_a_word():
    assert masked("invalid", "test_invalid_key: invalid, Invalid") == "test_invalid_key: \0, Invalid"


@pytest.mark.parametrize(
    "name", ["OPENAI_API_KEY", "apiKey", "--api-key", "GH_TOKEN", "TOKEN_PROD", "DB_PW", "API_KEY_2", "SENTRY_DSN"]
)
def test_a_secret_is_known_by_its_name(name):
    assert secrets_in_variable(name, "A1b2C3d4E5f6G7h8") == ["A1b2C3d4E5f6G7h8"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SORT_KEY", "created_at"),
        ("DB_DSN", "postgres://reporting@localhost/app"),
        ("REMOTE", "https://deploy@git.example/app"),
        ("MODEL", "sk-learn-baseline-2024"),
        ("TOKEN_LIMIT", "100000"),
        ("TOKENIZER", "bert-base-uncased"),
        ("SECRET_FILE", "config/secret.txt"),
        ("DATABASE_URL", "postgres://tester:tester@localhost/app"),
    ],
)
def test_an_ordinary_setting_is_no_secret(name, value):
    assert secrets_in_variable(name, value) == []


@pytest.mark.parametrize(
    ("name", "around", "key"),
    [
        ("SENTRY_DSN", "https://{}@sentry.example/1", "abcdefgh"),
        ("SENTRY_DSN", "https://{}@sentry.example/1", "0a1b" * 8),
        ("REMOTE", "https://{}:@git.example/app", "a1b2c3d4e5f6"),
        ("STRIPE_SK", "{}", "sk_live_" + "a1b2c3"),
        ("BILLING", "live,{}", "rk_live_" + "a1b2c3d4"),
        ("HOOKS", "{}", "whsec_" + "a1b2c3d4e5f6"),
    ],
)
def test_a_key_is_known_by_its_prefix_or_its_place_in_an_address(name, around, key):
    assert key in secrets_in_variable(name, around.format(key))


def test_a_setting_that_may_choose_the_model_is_no_credential():
    names = ["Authorization", "x-api-key", "eos_token", "key", "model"]
    assert [is_credential(name, "small-2") for name in names] == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "sunshine") for name in ("PGPASSWORD", "ADMIN_PASS_PROD", "GITHUBTOKEN", "DB_CREDS", "SIGNING_KEY")),
        *((name, "sunshine") for name in ("DB_PASSWORD_REPLICA", "PASSWORD_FOR_ANN", "SECRET_KEY_BASE", "SECRETKEY")),
        ("PASSWORD_ANN", "sunshine"),
        ("API_KEY_HEADER", "A1b2C3d4E5f6G7h8"),
        ("SESSION_COOKIE", "sid=opensesame"),
        ("TOKEN_NIGHTLY", "sunshine"),
        ("AUTH_HEADER", "Bearer x7k2m9"),
        ("SESSION_SEED", "correct-horse-battery"),
        ("ACCESS_TOKEN_URL", "hunter22"),
        ("TOKEN_FOR_CI", "hunter22"),
        ("PASSCODE", "493817"),
        ("DBPASS", "hunter22"),
        ("MAPS_KEY", "short12345"),
        ("ADMIN_PASS_EU", "Summer-2026!"),
        ("TOKEN_FOR_CI", "tok_ab12-cd34-ef56"),
        ("SESSION_ID", "A1b2C3d4E5f6G7h8"),
        ("DISCORD_WEBHOOK_ALERTS", "https://chat.example/api/webhooks/1/abc"),
    ],
)
def test_any_word_of_a_name_may_mark_a_secret(name, value):
    assert value in secrets_in_variable(name, value)


@pytest.mark.parametrize(
    "around",
    [
        "Authorization=Bearer {}",
        "team=a,Authorization=Bearer%20{},region=eu",
        "X-Api-Key: {}",
        '{{"type": "service_account", "private_key": "{}"}}',
        '{{\\"password\\":\\"{}\\"}}',
        "{{'client_secret': '{}'}}",
        "Endpoint=sb://bus/;SharedAccessKeyName=reader;SharedAccessKey={}",
        "amqp://app:{}@queue/0",
        "Server=db;Uid=app;Pwd={};",
        *(f"https://api.example/v1?page=1&{name}={{}}&b=2" for name in ("key", "sig", "client_secret")),
    ],
)
def test_the_pairs_inside_a_value_are_judged_by_their_names(around):
    found = secrets_in_variable("SETTING", around.format("heron12345"))
    assert set(found) - {"Bearer heron12345"} == {"heron12345"}


@pytest.mark.parametrize(
    "around",
    [
        "api_key: {}",
        'api_key = "{}"',
        '{{"accessToken":"{}"}}',
        "tool --token {} -v",
        "Authorization: Bearer {}",
        "+ TOKEN={}",
    ],
)
def test_a_key_that_nobody_declared_is_masked_after_a_secrets_name(around):
    assert redact(around.format("ab-q7Kx2Lm9Xw4Rt8Zr")) == around.format("[redacted]")
    assert redact(readable := around.format("meta-llama/Llama-3.1-8B")) == readable


def test_in_a_text_a_prefix_marks_a_key_and_a_hash_stays():
    hashes = f'cache_key="{"5e" * 12}" key: {"5e" * 12} the token {"5e" * 12}'
    assert redact(f"{hashes} ghp_{'a1B' * 12}") == f"{hashes} [redacted]"


ORDINARY = """
MAX_TOKENS=1000000 DAILY_TOKENS=2500000 SORT_KEY=customer_created_at LABEL_KEY=category PASS_RATE=0.95125
PASS_LABEL=approved FIRST_PASS_MODEL=gpt-4o-mini TOKEN_ENCODING=cl100k_base AUTH_PROVIDER=oauth2 JWT_ALGORITHM=EdDSA256
MODEL=Qwen/Qwen3-235B-A22B-Instruct-2507-FP8 JUDGE=meta-llama/Llama-3.1-8B-Instruct HEAD=XLMRobertaForMaskedLM
AUTH_URL=https://login.example/oauth2/token CACHE=redis://secrets:6379/0 PROXY_BYPASS=localhost,127.0.0.1 PWD=/workspace
GIT_COMMIT=3f2a9c1d8e7b6a5f4c3d2e1f0a9b8c7d6e5f4a3b TENANT=123e4567-e89b-12d3-a456-426614174000 KEYWORDS=refund,invoice
DATABASE_URL=postgres://app@db-3f2a9c1d8e7b6a5f/app_3f2a9c1d8e7b6a5f4c3d OTHER=user=tester;password=tester
STORE=mycompanystorageaccount2024 WEIGHTS=models/bert_base/checkpoint-12000 AUTH_TOKEN_VARIABLE=SERVICE_TOKEN
JWT_EXPIRES_IN=3600000ms GOOGLE_APPLICATION_CREDENTIALS=./keys/service.json
SESSION_COOKIE=session AUTH_COOKIE=access_token PASSWORD_HASHER=bcrypt PASSWORD_HASH_ALGORITHM=argon2id
SECRET_PROVIDER=database SECRETS_BACKEND=aws-secrets-manager PASSWORD_POLICY=strict PASSWORD_RESET_TIMEOUT=259200
ACCESS_TOKEN_EXPIRE_SECONDS=604800 API_KEY_HEADER=X-API-Key AUTH_TOKEN_PREFIX=Bearer PASSWORD_STRENGTH=medium
PASSWORD_RESET_URL=https://shop.example/reset-password SECRET_ROTATION=monthly EOS_TOKEN=<|endoftext|>
TOKEN_URL=https://login.example/token TOKEN_BUDGET=250000 SESSION_ENGINE=django.contrib.sessions.backends.cache
SECRET_NAMESPACE=billing TOKEN_STRATEGY=truncate PASS_RATE_METRIC=accuracy FIRST_PASS_CLASSIFIER=keyword
TOKEN_BUCKET_SIZE=100000 API_KEY_REQUIRED=always POSTGRES_HOST_AUTH_METHOD=scram-sha-256 AUTH0_DOMAIN=acme.eu.auth0.com
SESSION_TABLE=user_sessions_archive KEY_SPACE=analytics_v2 SESSION_START=2024-01-01 SECRETS_PROJECT=acme-prod
GIT_SHA_OLD=3f786850e387550fdab836ed7e6dc881de23001b DATA_DIR=data/3f786850e387550fdab836ed7e6dc881de23001b
"""


def test_ordinary_settings_stay_readable_even_in_an_env_file():
    found = {line: secrets_in_variable(*line.split("=", 1), in_env_file=True) for line in ORDINARY.split()}
    assert {line: secrets for line, secrets in found.items() if secrets} == {}


@pytest.mark.parametrize("encode", [bytes.hex, base64.b64encode, base64.urlsafe_b64encode, base64.b32encode])
def test_a_random_value_in_an_env_file_needs_no_telling_name(encode):
    source = random.Random(1)
    keys = [os.fsdecode(encode(source.randbytes(30))) for _ in range(500)]
    assert sum(key in secrets_in_variable("VENDOR", key, in_env_file=True) for key in keys) >= 495
    assert not any(secrets_in_variable("VENDOR", key) for key in keys)
    assert sum(map(looks_like_key, keys)) >= 495


def test_a_key_of_letters_alone_looks_random():
    source = random.Random(0)
    keys = ["".join(source.choices(string.ascii_letters, k=32)) for _ in range(500)]
    assert sum(map(looks_like_key, keys)) >= 490


@pytest.mark.parametrize("name", ["StreamingHttpResponse", "HandlebarsHtmlLexer", "ThrowingKmsClient"])
def test_a_name_in_camel_case_does_not_look_random(name):
    assert (looks_like_key(name), secrets_in_variable("HANDLER", name, in_env_file=True)) == (False, [])


def test_a_secret_with_slashes_is_masked_when_cut_short_but_an_address_keeps_its_ends():
    key = "wQalrXUtn/K7MDENG/bPxRfiCY+zz81"
    assert masked(key, f"{key[:20]}... ...{key[-14:]}") == "\0... ...\0"
    assert masked(key, f"{key[:9]}...{key[-7:]}") == "\0...\0"
    assert masked("https://chat.example/hooks/abc", "https://chat.example/") == "https://chat.example/"
