"""Where a bucket is, and how to sign for it.

boto3 finds the credentials and the endpoint, and botocore signs and sends. Its generated client is left out: it costs
more than twice the CPU per request, and a sweep makes two requests for every object.
"""

import re
from urllib.parse import urlsplit

import boto3
import botocore.session
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest, AWSResponse
from botocore.exceptions import BotoCoreError, ClientError
from botocore.httpsession import URLLib3Session
from botocore.loaders import create_loader
from botocore.utils import check_dns_name, get_environ_proxies

from pipelines_project.model.errors import ConfigError, UnavailableError, describe
from pipelines_project.net.urls import redact
from pipelines_project.sources.s3.settings import S3Settings

CONNECTIONS = 48
TIMEOUT_SECONDS = 30
_LOADER = create_loader()  # shared, so that AWS's service descriptions are parsed once


class Endpoint:
    def __init__(self, settings: S3Settings, region: str | None) -> None:
        if not re.fullmatch(r"\w[\w.-]*", settings.bucket, re.ASCII):
            raise ConfigError("`bucket` should be a bucket's name alone, without s3://. A folder goes in `prefix`.")
        if settings.endpoint_url and not re.match(r"https?://[^/@]+(/|$)", settings.endpoint_url):
            raise ConfigError("`endpointUrl` should look like https://HOST or http://HOST:PORT")
        secrets = (settings.access_key_id, settings.secret_access_key, settings.session_token)
        key_id, key, token = (secret.get_secret_value().strip() if secret else None for secret in secrets)
        core = botocore.session.Session()
        core.register_component("data_loader", _LOADER)
        try:
            session = boto3.Session(key_id, key, token, region or None, botocore_session=core)
            client = session.client("s3", endpoint_url=settings.endpoint_url or None).meta
            credentials = session.get_credentials()
        except (BotoCoreError, ClientError, ValueError) as error:
            raise ConfigError(f"Can't set up the S3 client: {describe(error)}") from None
        if credentials is None:
            raise ConfigError(
                "No AWS credentials were found. Set `accessKeyId` and `secretAccessKey`, "
                "or provide them through the environment, ~/.aws or an instance role."
            )
        self._credentials = credentials
        self.region = session.region_name or "us-east-1"
        addressing = (getattr(client.config, "s3", None) or {}).get("addressing_style")
        self.url = _bucket_url(client.endpoint_url, settings.bucket, addressing)
        self._http = URLLib3Session(
            verify=core.get_config_variable("ca_bundle") or True,
            proxies=get_environ_proxies(self.url),
            timeout=TIMEOUT_SECONDS,
            max_pool_connections=CONNECTIONS,
        )

    def send(self, method: str, target: str) -> AWSResponse:
        """`target` follows the bucket's URL, and is already quoted. The body is left to be streamed."""
        try:
            credentials = self._credentials.get_frozen_credentials()  # renews those that are about to expire
        except (BotoCoreError, ClientError, RuntimeError) as error:
            raise UnavailableError(f"Can't renew the AWS credentials: {describe(error)}") from None
        request = AWSRequest(method, self.url + target, stream_output=True)
        S3SigV4Auth(credentials, "s3", self.region).add_auth(request)
        response: AWSResponse = self._http.send(request.prepare())
        return response

    def close(self) -> None:
        self._http.close()

    def __str__(self) -> str:
        return redact(self.url)


def _bucket_url(endpoint: str, bucket: str, addressing: str | None) -> str:
    """AWS prefers the bucket in the host name, and compatible servers in the path."""
    url = urlsplit(endpoint.rstrip("/"))
    is_aws = url.netloc.startswith("s3") and url.netloc.endswith((".amazonaws.com", ".amazonaws.com.cn"))
    if check_dns_name(bucket) and (addressing == "virtual" or (is_aws and addressing != "path")):
        return f"{url.scheme}://{bucket}.{url.netloc}{url.path}"
    return f"{url.geturl()}/{bucket}"
