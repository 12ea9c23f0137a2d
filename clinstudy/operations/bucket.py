"""S3 storage that gives up on a dead server in seconds. The library's defaults would hold a request for minutes."""

from typing import Any

from botocore.config import Config
from storages.backends.s3 import S3Storage

IMPATIENT = Config(connect_timeout=3, read_timeout=20, retries={"mode": "standard", "total_max_attempts": 3})


class Bucket(S3Storage):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{"max_memory_size": 16 * 2**20} | options)  # a larger download goes to a temporary file
        self.client_config: Config = self.client_config.merge(IMPATIENT)
