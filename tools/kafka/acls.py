"""Changes the rights of a SASL user of a Cluster that has an authorizer."""

import time

from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from tools.kafka.cluster import Cluster, KafkaError

_SECONDS = 60


class Acls:
    """The user may do all that it is not denied. The plain-text listener's clients always may.

    On a cluster with allow.everyone.if.no.acl.found=false, it may do only what `allow` has named.

    `kind` is "TOPIC", "GROUP" or "TRANSACTIONAL_ID". Each call returns once a broker has the
    change; other brokers follow within moments.
    """

    def __init__(self, cluster: Cluster, user: str | None = None) -> None:
        if not (cluster.authorizer and cluster.sasl):
            raise KafkaError("ACLs need a cluster with `authorizer` and `sasl`")
        self._user = f"User:{user or cluster.sasl.user}"
        self._admin = AdminClient({"bootstrap.servers": cluster.address, "log_level": 0})

    def allow(self, name: str, operation: str, kind: str = "TOPIC") -> None:
        """A name that ends with "*" is a prefix."""
        fields = self._fields(kind, name, operation, "ALLOW")
        for created in self._admin.create_acls([AclBinding(*fields)]).values():
            created.result(_SECONDS)
        self._wait(AclBindingFilter(*fields), present=True)

    def deny(self, name: str, operation: str = "ALL", kind: str = "TOPIC") -> None:
        """With "READ" a topic can still be described; with "ALL" it is hidden."""
        # A resource that has any ACL is closed to whatever no ACL allows.
        bindings = [
            AclBinding(*self._fields(kind, name, "ALL", "ALLOW")),
            AclBinding(*self._fields(kind, name, operation, "DENY")),
        ]
        for created in self._admin.create_acls(bindings).values():
            created.result(_SECONDS)
        self._wait(AclBindingFilter(*self._fields(kind, name, operation, "DENY")), present=True)

    def grant(self, name: str, operation: str = "ANY", kind: str = "TOPIC") -> None:
        """Undoes a `deny` of this operation, or by default every one."""
        denials = AclBindingFilter(*self._fields(kind, name, operation, "DENY"))
        self._admin.delete_acls([denials])[denials].result(_SECONDS)
        self._wait(denials, present=False)

    def _fields(
        self, kind: str, name: str, operation: str, permission: str
    ) -> tuple[ResourceType, str, ResourcePatternType, str, str, AclOperation, AclPermissionType]:
        prefix = name[:-1] if name.endswith("*") else ""
        pattern = ResourcePatternType.PREFIXED if prefix else ResourcePatternType.LITERAL
        resource = ResourceType[kind], prefix or name, pattern
        return *resource, self._user, "*", AclOperation[operation], AclPermissionType[permission]

    def _wait(self, acls: AclBindingFilter, present: bool) -> None:
        deadline = time.monotonic() + _SECONDS
        while bool(self._admin.describe_acls(acls).result(_SECONDS)) != present:
            if time.monotonic() > deadline:
                raise KafkaError(f"the brokers did not take the change to {acls}")
            time.sleep(0.02)
