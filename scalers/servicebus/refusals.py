"""Puts a reply other than 200 in words. Its body varies and may echo a token, so it is never quoted."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from scalers.contract import SourceError
from scalers.http import StatusError
from scalers.rationing import ThrottledError
from scalers.servicebus.access import Access, Key, Signature

_ROLE = "the role Azure Service Bus Data Owner"
_NO_RIGHT = re.compile(r"claims?(\(s\))? (is |are )?required|\b40301\b|does not have the required", re.I)
_BAD_SIGNATURE = re.compile(r"invalid ?signature|token signature|\b40103\b", re.I)
_EXPIRED = re.compile(r"ExpiredToken|token (is|has) expired", re.I)
_FIREWALL = re.compile(r"\bIp has been prevented|IpRejected", re.I)
_KEYS_OFF = re.compile(r"LocalAuthDisabled|SAS authentication has been disabled", re.I)


def explain(access: Access, status: int, headers: Mapping[str, str], body: bytes | bytearray) -> SourceError:
    if status in (429, 503):
        return ThrottledError(
            f"{access.address} throttled the request (HTTP {status}), so polls back off: "
            "lower --servicebus-budget, or give the namespace more capacity",
            _seconds(headers.get("Retry-After", ""), headers.get("Date")),
        )
    if status in (401, 403):
        # Rights and keys can belong to one entity, so this says nothing about the rest of the endpoint.
        return SourceError(f"{access.address} {_refusal(access, _detail(body))}")
    return StatusError(access.address, status)


def doubts_token(body: bytes | bytearray) -> bool:
    """Whether a new token might be taken. It would not be for a missing role."""
    return not _NO_RIGHT.search(_detail(body))


def _detail(body: bytes | bytearray) -> str:
    return body[:2000].decode(errors="replace")


def _refusal(access: Access, detail: str) -> str:
    if _FIREWALL.search(detail):
        return "refused the daemon's IP address: allow it in the namespace's network rules"
    if not isinstance(access.credential, Key | Signature):
        if _NO_RIGHT.search(detail):
            return f"needs the Manage right to show message counts: give the workload identity {_ROLE}"
        return f"refused the workload identity's token: check its tenant, and that it has {_ROLE}"
    what = "key" if isinstance(access.credential, Key) else "SAS token"
    if _KEYS_OFF.search(detail):
        return "has local authentication turned off: use a workload identity"
    if _NO_RIGHT.search(detail):
        return f"needs the Manage right to show message counts, and the {what}'s policy lacks it"
    if _EXPIRED.search(detail):
        return "takes the signature for expired: check the daemon's clock, or renew the connection string"
    if _BAD_SIGNATURE.search(detail):
        return f"refused the {what}: it is wrong, was regenerated, or belongs to another entity"
    return f"refused the {what}: check that it is valid here, and that its policy has the Manage right"


def _seconds(retry_after: str, date: str | None) -> float:
    """A date is by the clock of the server that gave it."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        now = parsedate_to_datetime(date).timestamp() if date else time.time()
        return parsedate_to_datetime(retry_after).timestamp() - now
    return 0
