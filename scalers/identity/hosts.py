"""Where the daemon's own identity may be sent."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from scalers.contract import ParameterError

OFFICIAL = (
    "login.microsoftonline.com",
    "login.microsoftonline.us",
    "login.chinacloudapi.cn",
    "login.partner.microsoftonline.cn",
    "*.servicebus.windows.net",
    "*.servicebus.usgovcloudapi.net",
    "*.servicebus.chinacloudapi.cn",
    "*.vault.azure.net",
    "*.vault.usgovcloudapi.net",
    "*.vault.azure.cn",
    "*.kafka.*.amazonaws.com",
    "*.kafka.*.amazonaws.com.cn",
    "*.kafka-serverless.*.amazonaws.com",
)


@dataclass(frozen=True, slots=True)
class Hosts:
    """Patterns of host names. A `*` matches within one label; a first label of `*`, one or more labels."""

    #: Whether the clouds' own endpoints are allowed, which they are over TLS only.
    official: bool = True
    listed: tuple[str, ...] = ()

    def check(self, host: str, *, tls: bool) -> None:
        labels = host.lower().removesuffix(".").split(".")
        patterns = (*self.listed, *(OFFICIAL if self.official and tls else ()))
        if not any(_matches(labels, pattern.lower().split(".")) for pattern in patterns):
            raise ParameterError(
                f"the daemon's identity may not be sent to {host}{'' if tls else ' without TLS'}: "
                "an administrator can allow that host with --identity-hosts"
            )


def _matches(labels: list[str], pattern: list[str]) -> bool:
    if pattern[0] == "*":
        labels = labels[-len(pattern) :]
    return len(labels) == len(pattern) and all(map(fnmatchcase, labels, pattern))
