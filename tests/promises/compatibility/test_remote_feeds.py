"""A feed goes to a real S3 service."""

import json

import pytest

pytestmark = pytest.mark.servers


def test_a_feed_is_put_in_a_bucket(project, minio):
    one, env, place = project(), minio.env(), f"{minio.new_prefix()}/out.jsonl"
    settings = [f"--set={name}={value}" for name, value in env.items()]
    done = one.seen(one.launch("scrapy", "crawl", "s", "-O", f"{place}:jsonl", *settings, env=env))
    stored = minio.client().get_object(Bucket=minio.BUCKET, Key=place.split("/", 3)[3])
    titles = {json.loads(line)["title"] for line in stored["Body"].read().splitlines()}
    assert (done.code, titles) == (0, {"Home", "A", "B"})
