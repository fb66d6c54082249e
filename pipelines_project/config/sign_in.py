"""How to sign in to a vendor. Its source and its directory take the same keys."""

from typing import Self

from pydantic import model_validator

from pipelines_project.config.base import LocalPath, Secret, Section


class MicrosoftSignIn(Section):
    tenant_id: str | None = None
    client_id: str | None = None
    """The app's, or that of a user-assigned managed identity."""
    client_secret: Secret | None = None
    certificate_file: LocalPath | None = None
    """A PEM file with the app's certificate and its private key."""
    workload_identity: bool = False
    """Signs in with the federated token in the file that `AZURE_FEDERATED_TOKEN_FILE` names."""
    managed_identity: bool = False
    graph_url: str = "https://graph.microsoft.com"
    login_url: str = "https://login.microsoftonline.com"

    @model_validator(mode="after")
    def _can_sign_in(self) -> Self:
        keys = self.client_secret is not None, self.certificate_file is not None
        if [*keys, self.workload_identity, self.managed_identity].count(True) != 1:
            raise ValueError(
                "give one of `clientSecret`, `certificateFile`, `workloadIdentity: true` and `managedIdentity: true`"
            )
        if not self.managed_identity and None in (self.tenant_id, self.client_id):
            raise ValueError("give `tenantId` and `clientId`, from the app's registration")
        return self


class GoogleSignIn(Section):
    key: Secret | None = None
    """The service account's JSON key, as text."""
    key_file: LocalPath | None = None
    workload_identity: bool = False
    """Signs in with no key, by Application Default Credentials."""
    service_account: str | None = None
    """The address of the account that the workload's identity acts as. Delegation needs one."""

    @model_validator(mode="after")
    def _can_sign_in(self) -> Self:
        if [self.key is not None, self.key_file is not None, self.workload_identity].count(True) != 1:
            raise ValueError("give one of `key`, `keyFile` and `workloadIdentity: true`")
        if self.service_account and not self.workload_identity:
            raise ValueError("`serviceAccount` goes with `workloadIdentity: true`; a key names its own account")
        return self

    @property
    def can_impersonate(self) -> bool:
        return bool(self.service_account or not self.workload_identity)
