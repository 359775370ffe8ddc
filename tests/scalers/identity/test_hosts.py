import pytest

from scalers.contract import ParameterError
from scalers.identity.hosts import Hosts


def allows(entries, host, tls=True):
    try:
        Hosts.parse(entries.split()).check(host, tls=tls)
    except ParameterError as error:
        return "--identity-hosts" not in str(error)
    return True


@pytest.mark.parametrize(
    ("entries", "host", "allowed"),
    [
        ("", "login.microsoftonline.com", True),
        ("", "Team.Vault.Azure.net.", True),
        ("", "b-1.orders.abc123.c2.kafka.us-gov-west-1.amazonaws.com", True),
        ("", "sts.cn-north-1.amazonaws.com.cn", True),
        ("", "vault.azure.net", False),
        ("", "a.vault.azure.net.example.com", False),
        ("", "example.com/.vault.azure.net", False),
        ("", "bucket.kafka.s3-us-west-2.amazonaws.com", False),
        ("", "127.0.0.1", False),
        ("mq.example.com", "login.microsoftonline.com", False),
        ("mq.example.com default", "login.microsoftonline.com", True),
        ("mq.example.com default", "default", False),
        ("https://MQ.example.com:15671/", "mq.example.com", True),
        ("*.example.com", "a.b.example.com", True),
        ("*.example.com", "anexample.com", False),
        ("mq-*.example.com", "mq-1.other.example.com", False),
        ("127.0.0.1:8200", "127.0.0.1", True),
        ("[::1]:8200", "::1", True),
        ("::1", "::1", True),
        ("10.0.*.*", "10.0.3.4", True),
        ("10.0.*.*", "10.0.example.com", False),
        ("*", "anything.example.com", True),
    ],
)
def test_only_listed_hosts_get_the_identity(entries, host, allowed):
    assert allows(entries, host) is allowed


def test_an_official_host_needs_tls_and_a_listed_one_does_not():
    assert not allows("", "a.vault.azure.net", tls=False)
    assert allows("vault.svc", "vault.svc", tls=False)


@pytest.mark.parametrize("entry", ["10.0.0.0/8", "user@host", "https://", "a..b"])
def test_an_entry_that_could_never_match_is_refused(entry):
    with pytest.raises(ValueError, match="is not a host"):
        Hosts.parse([entry])
