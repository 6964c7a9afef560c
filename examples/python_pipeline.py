"""Profile the stages of any Python pipeline: gatord-py run -- python examples/python_pipeline.py"""

import json
import zlib

from gatord_py.device import ProfilingService

records = [{"id": number, "text": "sample " * 20} for number in range(500)]

with ProfilingService() as service:
    network = service.network()
    encode, compress, checksum = (network.layer(name) for name in ("encode", "compress", "checksum"))
    for _ in range(50):
        with network.inference():
            with encode:
                text = json.dumps(records).encode()
            with compress:
                packed = zlib.compress(text)
            with checksum:
                zlib.crc32(packed)
