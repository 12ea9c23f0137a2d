#!/bin/sh
# Runs SeaweedFS in the working folder, and makes the bucket. Only S3 asks for the keys, so only S3 leaves loopback.
set -eu

weed server -dir=. -ip=127.0.0.1 -master.port=9333 -master.volumeSizeLimitMB=1024 -volume.port=8080 -volume.max=0 \
  -filer.port=8888 -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.iceberg=0 -s3.iam=false &
server=$!
trap 'kill "$server"; wait "$server"' TERM INT

until wget -q -O /dev/null http://127.0.0.1:8333/healthz; do
  kill -0 "$server"
  sleep 1
done
weed shell -master=127.0.0.1:9333 <<'COMMANDS'
fs.configure -locationPrefix=/buckets/clinstudy/ -fsync -volumeGrowthCount=1 -apply
s3.bucket.create -name clinstudy
COMMANDS
wait "$server"
