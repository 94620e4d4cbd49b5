"""OpenAI's models on Azure, and Claude on Amazon Bedrock and Google's Vertex AI.

None takes batches. An Azure deployment's name may not tell its family or its price, which the user
then gives with `family` and `price`.
"""

import os
import re
from abc import abstractmethod
from collections.abc import Awaitable
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, ClassVar

from judgecal.messages import InputError
from judgecal.runner.prompts import Prompt
from judgecal.runner.providers.anthropic import AnthropicJudge
from judgecal.runner.providers.base import (
    CallError,
    RejectedError,
    StopError,
    TransientError,
    redact_keys,
)
from judgecal.runner.providers.connection import Connection, Json
from judgecal.runner.providers.openai import OpenAIJudge

AZURE_API_VERSION = "2024-10-21"
"""The first generally available version that takes a JSON schema."""
NEEDS_API_VERSION = re.compile(r"only for api.versions? (\d{4}-\d\d-\d\d(?:-preview)?)", re.I)
AZURE_TOKEN = "AZURE_OPENAI_AD_TOKEN"


class AzureJudge(OpenAIJudge):
    """A deployment on Azure OpenAI."""

    provider, price_list = "azure", "azure"
    default_key_variable, url_variable = "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT"
    batch_requests = 0
    _api_version = AZURE_API_VERSION

    @property
    def _has_token(self) -> bool:
        """As in the SDK, a token from Entra ID takes precedence over a key."""
        return not (self.url or self.key_variable) and bool(os.environ.get(AZURE_TOKEN))

    def key_source(self) -> str:
        return AZURE_TOKEN if self._has_token else super().key_source()

    def own_headers(self) -> dict[str, str]:
        if self._has_token:
            return {"authorization": f"Bearer {self._key}"}
        return {"api-key": self._key} if self._key else {}

    def endpoint(self) -> str:
        return self.path

    def client(self, **options: Any) -> Any:
        if not options["api_key"]:
            raise self.missing_key()
        if not self.address:
            raise InputError(
                "{name} needs its resource's URL. Set {url_variable}.",
                name=self.name,
                url_variable=self.url_variable,
            )
        return self._sdk.AsyncAzureOpenAI(
            **options | {"base_url": None},
            azure_endpoint=self.address,
            api_version=os.environ.get("OPENAI_API_VERSION") or self._api_version,
        )

    async def _post_prompt(self, prompt: Prompt) -> Json:
        """Move to the API version that the model needs, unless the user chose one."""
        sent_version = self._api_version
        try:
            return await super()._post_prompt(prompt)
        except RejectedError as error:
            needed = NEEDS_API_VERSION.search(error.blamed)
            if not needed:
                raise
            if os.environ.get("OPENAI_API_VERSION") or needed[1] <= sent_version:
                raise StopError(
                    "{name} needs another API version ({error}). Set OPENAI_API_VERSION.",
                    name=self.name,
                    error=error,
                ) from None
        self._api_version = needed[1]
        client = self.connection.client.with_options(
            api_version=needed[1], default_query={"api-version": needed[1]}
        )
        self.connection = replace(self.connection, client=client)
        return await self._post_prompt(prompt)


class CloudConnection(Connection):
    """A connection whose SDK signs in as it sends a request."""

    async def send(self, request: Awaitable[Any]) -> Any:
        try:
            return await super().send(request)
        except (TransientError, CallError, StopError):
            raise
        except Exception as error:  # Each cloud's library has errors of its own.
            cause = redact_keys(str(error), self.key).rstrip(".")[:300]
            raise StopError(
                "{name} cannot sign in to {provider} ({cause}). Check its credentials.",
                name=self.name,
                provider=self.provider,
                cause=cause,
            ) from None


class CloudClaude(AnthropicJudge):
    """Claude behind a cloud's own sign-in, which its SDK looks for as it does in production."""

    batch_requests = 0
    takes_url = False
    connection_type = CloudConnection
    package: ClassVar[str]
    """What the SDK signs in with, if there is no key."""

    def endpoint(self) -> str:
        return self.path

    def client(self, **options: Any) -> Any:
        key = options.pop("api_key")
        if not key and not _is_installed(self.package):
            raise InputError(
                "{name} needs {package} to sign in. Install it with pip install "
                "'judgecal[{provider}]'.",
                name=self.name,
                package=self.package,
                provider=self.provider,
            )
        # ANTHROPIC_CUSTOM_HEADERS may hold a key for Anthropic's own service.
        not_sent = dict.fromkeys(("Authorization", "X-Api-Key"), self._sdk.omit)
        return self.cloud_client(key, default_headers=not_sent, open_telemetry=False, **options)

    @abstractmethod
    def cloud_client(self, key: str | None, **options: Any) -> Any:
        """The SDK's client for this cloud."""


def _is_installed(package: str) -> bool:
    return bool(find_spec(package.partition(".")[0]) and find_spec(package))


class BedrockJudge(CloudClaude):
    """Claude on Amazon Bedrock."""

    provider, price_list, package = "bedrock", "aws", "botocore"
    default_key_variable, url_variable = "AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_BEDROCK_BASE_URL"

    def cloud_client(self, key: str | None, **options: Any) -> Any:
        try:
            return self._sdk.AsyncAnthropicBedrock(api_key=key, **options)
        except Exception as error:  # No region, or a profile that is not there.
            raise InputError(
                "{name} needs a region. Set AWS_REGION. ({error})", name=self.name, error=error
            ) from None


class VertexJudge(CloudClaude):
    """Claude on Vertex AI. A key is an access token."""

    provider, price_list, package = "vertex", "google", "google.auth"
    default_key_variable, url_variable = "", "ANTHROPIC_VERTEX_BASE_URL"

    def cloud_client(self, key: str | None, **options: Any) -> Any:
        for variable in ("CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID"):
            if not os.environ.get(variable):
                raise InputError(
                    "{name} needs its region and its project. Set {variable}.",
                    name=self.name,
                    variable=variable,
                )
        return self._sdk.AsyncAnthropicVertex(access_token=key, **options)
