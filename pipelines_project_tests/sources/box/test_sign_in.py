import json

import pytest
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat

from pipelines_project.model.errors import ConfigError, describe
from pipelines_project_tests.sources.box.fake import SECRET
from pipelines_project_tests.sources.drives.fake import private_key
from pipelines_project_tests.sources.helpers import records


def app_settings(passphrase="a passphrase"):
    pem = private_key().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"a passphrase"))
    pair = {"publicKeyID": "key-1", "privateKey": pem.decode(), "passphrase": passphrase}
    app = {"clientID": "app", "clientSecret": SECRET, "appAuth": pair}
    return json.dumps({"boxAppSettings": app, "enterpriseID": "77"})


def test_each_way_signs_in_as_the_enterprise_or_a_user(box, tmp_path):
    file = box.put("a.txt", b"Text")
    (key_file := tmp_path / "box.json").write_text(key := app_settings())
    for settings in ({}, {"userId": 1}, {"keyFile": key_file}, {"key": key, "userId": "1"}):
        assert list(records(box.connector(**settings))) == [file]
    assert list(box.tokens.values()) == [("enterprise", "77"), ("user", "1")] * 2


def test_a_failure_says_what_to_check_and_quotes_no_secret(box, tmp_path):
    for settings, remedy in (
        ({"clientSecret": "wrong-secret"}, "invalid_grant.*an admin authorised the app"),
        ({"userId": "5"}, "Generate User Access Tokens"),
        ({"key": app_settings("wrong-secret")}, "Can't read `key`: it isn't an app's JSON settings"),
        ({"key": '["wrong-secret"]'}, "Can't read `key`"),
        ({"keyFile": tmp_path / "none.json"}, "Can't read `keyFile`: No such file"),
    ):
        with pytest.raises(ConfigError, match=remedy) as raised:
            records(box.connector(**settings))
        assert "wrong-secret" not in str(raised.value)


def test_a_token_is_masked_in_messages(box):
    records(box.connector())
    assert describe(next(iter(box.tokens))) == "***"


def test_incomplete_settings_are_refused(box):
    for settings, cause in (
        ({"folderId": "https://app.box.com/folder/12"}, "a Box id is a number"),
        ({"clientSecret": None}, "give one of"),
        ({"enterpriseId": None}, "`enterpriseId` or `userId`"),
        ({"key": "{}", "clientId": "app"}, "a key names its own"),
        ({"link": "https://example.com/{path}"}, "showPaths"),
    ):
        with pytest.raises(ValueError, match=cause):
            box.connector(**settings)
