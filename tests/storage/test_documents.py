import orjson

from scaler.storage.documents import parse_claim
from tests.decide.storage.clusters import bound


def test_claims_share_the_names_of_their_class_and_node():
    one, other = (parse_claim(orjson.loads(orjson.dumps(bound(size, "node-1")))) for size in (1, 2))
    assert one.storage_class is other.storage_class
    assert one.node is other.node
