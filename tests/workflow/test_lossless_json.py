import json

from hypothesis import given
from hypothesis import strategies as st

from turnout.workflow import lossless_json

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=20)


@given(VALUES, st.sampled_from([0, 2]))
def test_it_lays_out_json_as_the_standard_library_does(value, indent):
    text = json.dumps(value, indent=indent or None, ensure_ascii=False)
    assert lossless_json.dumps(value, indent) == text
    assert lossless_json.dumps(lossless_json.loads(text.encode()), indent) == text
