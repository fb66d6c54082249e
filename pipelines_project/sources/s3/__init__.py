"""The `s3` source: a bucket on AWS or a compatible server."""
