import io
import random

import pytest

from turnout.errors import Refusal
from turnout.store.chunks import CHUNK_BYTES, ChunkStore, LocalObjects


def test_a_changed_file_stores_only_its_changed_chunk_and_damage_is_noticed(tmp_path):
    chunks = ChunkStore(objects := LocalObjects(tmp_path / "chunks"))
    data = bytearray(random.Random(1).randbytes(5 * CHUNK_BYTES + 7))
    first = chunks.put_file(io.BytesIO(data))
    data[2 * CHUNK_BYTES] ^= 1
    second = chunks.put_file(io.BytesIO(data))
    assert (len(first), len(objects.names())) == (6, 7)

    chunks.remove_unused(set(second))
    chunks.get_file(second, restored := io.BytesIO())
    assert restored.getvalue() == data

    objects.write(second[0], objects.read(second[1]))
    for digest in (first[2], second[0]):
        with pytest.raises(Refusal) as refused:
            chunks.get(digest)
        assert refused.value.code == "damaged-chunk"
