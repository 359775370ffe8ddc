import pytest

from scalers.contract import ParameterError
from tests.scalers.reading import kafka_trigger

LOGIN = {"sasl": "scram_sha512", "username": "alice", "password": "hush"}
OAUTH = LOGIN | {"sasl": "oauthbearer", "oauthTokenEndpointUri": "https://issuer/token"}
MSK = {"sasl": "aws_msk_iam", "tls": "enable", "awsRegion": "eu-west-1"}


@pytest.mark.parametrize(
    ("given", "saying"),
    [
        ({"lagThreshold": "ten"}, 'lagThreshold must be a whole number, got "ten"'),
        ({"lagThreshold": "0"}, "lagThreshold must be above 0"),
        ({"offsetResetPolicy": "oldest"}, "offsetResetPolicy must be 'latest' or 'earliest'"),
        ({"servers": ""}, "bootstrapServers is required"),
        ({"servers": " , "}, "bootstrapServers must be a list of host:port"),
        ({"servers": "a:9092 b:9092"}, "bootstrapServers must be a list of host:port"),
        ({"servers": "a:99999"}, "bootstrapServers must be a list of host:port"),
        ({"consumerGroup": " "}, "consumerGroup is required"),
        ({"consumerGroup": "g" * 40_000}, "consumerGroup is longer than"),
        ({"topic": "a,b"}, 'a list needs the trigger type "apache-kafka"'),
        ({"topic": "orders/eu"}, "topic must be up to 249 letters"),
        ({"partitionLimitation": "5-1"}, "partitionLimitation must be partitions and ascending ranges"),
        ({"partitionLimitation": "1;2"}, "partitionLimitation must be partitions and ascending ranges"),
        (
            {"limitToPartitionsWithLag": "true", "allowIdleConsumers": "1"},
            "cannot be combined with allowIdle",
        ),
        ({"topic": "", "consumerGroup": "g", "limitToPartitionsWithLag": "true"}, "needs a topic"),
        ({"sasl": "gssapi"}, "gssapi (Kerberos) is not supported"),
        ({"sasl": "plaintext"}, "sasl plaintext needs username and password"),
        ({"auth": {"tls": "enable", "cert": "hush"}}, "cert and key must be given together"),
        (
            {"auth": OAUTH | {"oauthTokenEndpointUri": "file:///hush"}},
            "oauthTokenEndpointUri must be an http",
        ),
        ({"auth": OAUTH | {"oauthExtensions": "a=b\x01auth=hush"}}, "oauthExtensions must be key=value"),
        ({**MSK, "tls": "disable"}, "aws_msk_iam needs tls"),
        ({**MSK, "awsRegion": "example.org/"}, "aws_msk_iam needs an awsRegion"),
        (MSK, "aws_msk_iam needs podIdentity aws, or awsAccessKeyID"),
    ],
)
def test_a_mistake_is_named_and_no_credential_is_quoted(given, saying):
    with pytest.raises(ParameterError) as refusal:
        kafka_trigger(**given)
    assert saying in str(refusal.value)
    assert "hush" not in str(refusal.value)


def test_endpoints_are_equal_for_the_same_brokers_and_credentials_only():
    def endpoint(servers="a:9092,b:9092", **auth):
        return kafka_trigger(servers, auth=LOGIN | auth).endpoint()

    assert endpoint() == endpoint(" B:9092 , SASL_PLAINTEXT://a,")
    others = [endpoint(password="other"), endpoint(username="bob"), endpoint(tls="enable"), endpoint(**OAUTH)]
    assert len({endpoint(), endpoint(sasl="scram_sha256"), *others}) == 6
    assert "hush" not in repr(others)


def test_the_manifest_wins_over_the_authentication_as_in_keda():
    assert kafka_trigger(sasl="none", tls="disable", auth=LOGIN | {"tls": "enable"}).endpoint() == (
        kafka_trigger().endpoint()
    )


def test_metrics_have_kedas_names():
    assert kafka_trigger(topic="shop.orders").signal().metric == "kafka-shop-orders"
    assert kafka_trigger(topic="", consumerGroup="g").signal().metric == "kafka-g-topics"
    assert kafka_trigger(topic="a, b", kind="apache-kafka").signal().metric == "kafka-a,b"


def test_what_has_no_effect_gets_a_warning():
    trigger = kafka_trigger(
        topic="", consumerGroup="g", partitionLimitation="1", auth={"username": "a", "ca": "x"}
    )
    assert [warning.partition(":")[0] for warning in trigger.warnings()] == [
        "the connection is not encrypted, and ca and cert are ignored",
        "the login is ignored",
        "partitionLimitation is ignored without a topic",
    ]
