import io
import pickle
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yoloscope.model.formats.pytorch.unpickling import MAX_DEPTH, Global, PickleError, PickleLimitError, unpickle

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5)
documents = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.lists(inner, max_size=4).map(tuple)
        | st.dictionaries(st.text(max_size=3) | st.integers(-9, 9), inner, max_size=4)
    ),
    max_leaves=12,
)


def loaded(data):
    return unpickle(io.BytesIO(data))[0]


@given(documents, st.integers(2, 5))
def test_plain_data_comes_back_as_pickle_wrote_it(document, protocol):
    assert loaded(pickle.dumps([document, document], protocol)) == [document, document]


@pytest.mark.filterwarnings("ignore:invalid .*escape")
@given(st.lists(st.sampled_from([bytes([code]) for code in b"()]}tuesabRQN0K\x01hq\x81\x85\x86\x93"] + [b"ca\nb\n"])))
def test_any_opcodes_give_data_or_our_own_error(opcodes):
    with suppress(PickleError):
        loaded(b"".join(opcodes) + b".")


class Point:
    def __init__(self):
        self.x, self.itself = 3, self


@pytest.mark.parametrize("protocol", [2, 4])
def test_an_object_becomes_a_record_of_its_class_and_attributes(protocol):
    point, function = loaded(pickle.dumps((Point(), loaded), protocol))
    assert (point.kind, point.attributes) == (f"{__name__}.Point", {"x": 3, "itself": point})
    assert function == Global(f"{__name__}.loaded")


def test_nesting_is_read_up_to_its_limit():
    loaded(b"N" + b"\x85" * MAX_DEPTH + b".")
    with pytest.raises(PickleLimitError, match="limit of 100 levels"):
        loaded(b"N" + b"\x85" * (MAX_DEPTH + 1) + b".")


def test_a_key_that_would_take_for_ever_to_hash_is_not_hashed():
    doubled = b"Nq\x00" + b"h\x00\x86q\x00" * 80
    assert list(loaded(b"}" + doubled + b"K\x07s.").values()) == [7]
