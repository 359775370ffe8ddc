"""The management API's totals as a count of arrivals."""

from sandbox.rabbitmq import publish
from sandbox.standin import Reply
from tests.scalers.reading import Tally, polling, rabbitmq, read, rise
from tests.scalers.redis.triggers import eventually
from tests.scalers.web.triggers import site


def counted(poll, *wanted):
    """Statistics are collected every 5 s."""

    def totals(readings):
        return [each.arrivals and (each.arrivals.total, each.arrivals.completed) for each in readings]

    return eventually(poll, lambda readings: totals(readings) == list(wanted))


async def test_a_purge_completes_nothing_and_other_queues_are_a_reset(broker, vhost, channel):
    host = broker.url("http", vhost)
    one, matched = rabbitmq(host, "eu").counting(), rabbitmq(host, "^(eu|us)$", useRegex="true").counting()
    publish(channel, "eu", 10)
    async with polling(one, matched) as poll:
        first = await counted(poll, (10, 0), (10, 0))
        channel.basic_ack(channel.basic_get("eu")[0].delivery_tag)
        channel.basic_get("eu", auto_ack=True)
        publish(channel, "eu", 5)
        channel.queue_purge("eu")
        purged = await counted(poll, (15, 2), (15, 2))
        assert list(map(rise, first, purged)) == [(5, 2), (5, 2)]
        channel.queue_delete("eu")
        publish(channel, "eu", 1)
        publish(channel, "us", 100)
        assert list(map(rise, purged, await counted(poll, (1, 0), (101, 0)))) == [None, None]


async def test_only_a_trigger_that_counts_asks_for_statistics_and_its_backlog_is_still_current(
    broker, vhost, channel
):
    publish(channel, "orders", 3)
    trigger, plain, counting = rabbitmq(broker.url("http", vhost)), Tally(), Tally()
    for reading in (await read(trigger, meter=plain), await read(trigger.counting(), meter=counting)):
        assert (reading.value, reading.lag) == (3, 0)
    assert (plain.requests, counting.requests) == (1, 2)


async def test_a_queue_without_statistics_has_no_count_rather_than_one_of_zero():
    with site(Reply(200, {"name": "orders", "messages": 4})) as server:
        reading = await read(rabbitmq(server.url).counting())
    assert (reading.value, reading.arrivals) == (4, None)
    assert "counted no publish" in reading.uncounted


def test_what_cannot_be_counted_says_what_to_change():
    assert "use an http:// or https:// host" in rabbitmq("amqp://broker/").counting()
    assert "operation sum" in rabbitmq("http://broker/", useRegex="true", operation="max").counting()
