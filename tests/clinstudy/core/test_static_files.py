import gzip

SCRIPT = "/static/clinstudy/rating/outbox.js"


def test_a_script_is_sent_compressed_and_only_once(client):
    plain, packed = client.get(SCRIPT), client.get(SCRIPT, headers={"Accept-Encoding": "gzip"})
    assert gzip.decompress(packed.getvalue()) == plain.getvalue()
    assert client.get(SCRIPT, headers={"If-None-Match": packed["ETag"]}).status_code == 304
