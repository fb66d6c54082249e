"""boto3's client, set up for a source's settings."""

import random
import re
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

import boto3
import botocore.session
from botocore.awsrequest import AWSRequest, AWSResponse
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.loaders import create_loader
from botocore.model import OperationModel
from botocore.utils import parse_timestamp

from pipelines_project.model.errors import ConfigError, RecordError, describe
from pipelines_project.model.text import Json
from pipelines_project.net.retry import retry_after
from pipelines_project.sources.s3.settings import S3Settings

CONNECTIONS = 48
THROTTLED_SECONDS = 300
_CONFIG = Config(
    connect_timeout=30,
    read_timeout=30,
    max_pool_connections=CONNECTIONS,
    retries={"mode": "standard", "total_max_attempts": 8},
    parameter_validation=False,
)
_LOADER = create_loader()  # shared, so that AWS's service descriptions are parsed once
_ROOTS = {
    "ListObjectsV2": "ListBucketResult",
    "GetObjectAcl": "AccessControlPolicy",
    "GetObjectTagging": "Tagging",
    "GetPublicAccessBlock": "PublicAccessBlockConfiguration",
}


def new_client(settings: S3Settings) -> Any:
    if not re.fullmatch(r"\w[\w.-]*|arn:[\w:.-]+:accesspoint[/:][\w.-]+", settings.bucket, re.ASCII):
        raise ConfigError(
            "`bucket` should be a bucket's name alone, without s3://, or an access point's ARN or alias. "
            "A folder goes in `prefix`."
        )
    if settings.endpoint_url and not re.match(r"https?://[^/@]+(/|$)", settings.endpoint_url):
        raise ConfigError("`endpointUrl` should look like https://HOST or http://HOST:PORT")
    secrets = (settings.access_key_id, settings.secret_access_key, settings.session_token)
    key_id, key, token = (secret.get_secret_value().strip() if secret else None for secret in secrets)
    core = botocore.session.Session()
    core.register_component("data_loader", _LOADER)
    core.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_date)
    try:
        session = boto3.Session(key_id, key, token, settings.region or None, botocore_session=core)
        client = session.client("s3", endpoint_url=settings.endpoint_url or None, config=_CONFIG)
    except (BotoCoreError, ClientError, ValueError) as error:
        raise ConfigError(f"Can't set up the S3 client: {describe(error)}") from None
    events = client.meta.events
    events.register_first("needs-retry.s3", _wait_out_throttling)
    events.register("after-call.s3", _refuse_other_documents)
    if settings.requester_pays:
        events.register("before-sign.s3", _agree_to_pay)
    return client


def _date(value: Any) -> datetime:
    """boto3's own parser is slow, and each object has three dates, so it gets only what is unusual."""
    try:
        return datetime.fromisoformat(value) if value[0].isdigit() else parsedate_to_datetime(value)
    except ValueError, TypeError, IndexError:
        return parse_timestamp(value)


def _wait_out_throttling(
    response: tuple[AWSResponse, Json] | None, attempts: int, request_dict: Json, **_: Any
) -> float | None:
    """boto3 alone gives up within seconds, and ignores `Retry-After`. `None` leaves the decision to it."""
    if response is None or response[0].status_code not in (429, 503):
        return None
    (answer, parsed), context = response, request_dict["context"]
    asked = retry_after(answer.headers)
    if answer.status_code == 503 and asked is None and parsed.get("Error", {}).get("Code") != "SlowDown":
        return None
    delay = max(asked or 0.0, min(2.0**attempts / 4, 30) * random.uniform(0.5, 1))
    context["throttled_seconds"] = context.get("throttled_seconds", 0) + delay
    return delay if context["throttled_seconds"] <= THROTTLED_SECONDS else None


def _refuse_other_documents(http_response: AWSResponse, model: OperationModel, **_: Any) -> None:
    """boto3 would take a proxy's sign-in page for an empty bucket, or for an ACL."""
    root = _ROOTS.get(model.name)
    if root and http_response.status_code < 300 and not re.search(rf"<(\w+:)?{root}\b".encode(), http_response.content):
        raise RecordError(f"The server's answer isn't an S3 {root}.")


def _agree_to_pay(request: AWSRequest, **_: Any) -> None:
    """As a header, since not every call has the parameter."""
    request.headers["x-amz-request-payer"] = "requester"
