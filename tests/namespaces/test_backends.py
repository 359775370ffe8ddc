from scaler.namespaces.backends import ready_backends
from scalers.surroundings import Backend


def endpoint(address, pod=None, **conditions):
    return {"addresses": [address], "conditions": conditions} | ({"targetRef": {"uid": pod}} if pod else {})


def test_each_ready_pod_counts_once():
    ports = [{"port": 8080}, {"name": "all"}]
    unready, by_hand = endpoint("10.0.0.2", "b", ready=False), endpoint("10.0.0.3")
    slices = [
        {"addressType": "IPv6", "ports": ports, "endpoints": [endpoint("fd00::1", "a", ready=True)]},
        {"addressType": "IPv4", "ports": ports, "endpoints": [endpoint("10.0.0.1", "a"), unready, by_hand]},
        {"addressType": "IPv4", "ports": [{"port": 80}], "endpoints": [by_hand]},
        {"addressType": "IPv4", "ports": None, "endpoints": None},
    ]
    assert ready_backends(slices) == [Backend("10.0.0.1", (8080,)), Backend("10.0.0.3", (80, 8080))]
