"""A recording's secrets reach no topic, and do not leave one that an older gateway wrote."""

import zstandard

from support import jfr_writer, secretive

MASK = b"*" * len(secretive.SECRET)


def values_in(topic):
    return [zstandard.decompress(message.value) for message in topic.read()]


def test_neither_a_chunk_nor_the_first_chunk_that_travels_with_it_has_secrets(topic, edge, tmp_path):
    chunks = [bytes(secretive.chunk(jfr_writer.START_NS + i * 10**10)) for i in range(2)]
    (tmp_path / "in").mkdir()
    (tmp_path / "in/shop.jfr").write_bytes(b"".join(chunks))
    files = {"directory": str(tmp_path / "in"), "poll_interval": "50ms"}

    edge(topic, receivers={"jfr_files": files}).wait_for_metric("otelcol_exporter_sent_jfr_chunks", 2)

    values = values_in(topic)
    assert [value.count(MASK) for value in values] == [1, 2]
    assert not any(b"hunter2" in value for value in values)


def test_secrets_that_are_in_a_topic_go_no_further(topic, edge, gateway, tmp_path):
    assert edge(topic, receivers={"jfr": {"keep_secrets": True}}).post_jfr(bytes(secretive.chunk())).ok
    files = {"file": {"path": str(tmp_path / "out"), "format": "jfr"}}
    pipelines = {"profiles": {"receivers": ["kafka"], "exporters": ["file"]}}

    gate = gateway(receivers={"kafka": topic.receiver}, exporters=files, pipelines=pipelines)
    gate.wait_for_metric("otelcol_exporter_sent_jfr_chunks")

    [written] = (path.read_bytes() for path in (tmp_path / "out").rglob("*.jfr"))
    assert b"hunter2" in values_in(topic)[0]
    assert MASK in written and b"hunter2" not in written
