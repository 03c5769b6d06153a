import json
from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from yoloscope.errors import InputError
from yoloscope.system import documents
from yoloscope.system.documents import as_counts, as_numbers, decode, parse_json, parse_literal, parse_yaml

PARSERS = [parse_json, parse_literal, parse_yaml]
WORDS = st.text(st.characters(categories=["L", "N", "P", "Zs"]), max_size=8)
TREES = st.recursive(WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3))
SYNTAX = st.text("[]{}(),:-&*!|>'\"\\#%\n a1.e\x00\ud800", max_size=30)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_is_the_same_however_it_was_saved(encoding, newline):
    assert decode(f"vélo{newline}Straße".encode(encoding), "f") == "vélo\nStraße"


@pytest.mark.parametrize(("text", "encoding"), [("人\n汽车", "gbk"), ("человек", "cp1251"), ("vélo", "cp1252")])
def test_a_code_page_is_never_guessed(text, encoding):
    with pytest.raises(InputError, match="again as UTF-8"):
        decode(text.encode(encoding), "f")


@given(TREES)
def test_each_parser_reads_back_what_its_writer_wrote(tree):
    assert parse_json(json.dumps(tree), "f") == tree
    assert parse_literal(repr(tree), "f") == tree
    assert parse_yaml(yaml.safe_dump(tree), "f") == tree


@pytest.mark.parametrize("parse", PARSERS)
@given(text=SYNTAX | st.text())
def test_any_text_is_parsed_or_refused_by_name(parse, text):
    try:
        parse(text, "odd.file")
    except InputError as error:
        assert "odd.file" in error.cause


@given(st.binary(max_size=40))
def test_decoded_bytes_hold_no_carriage_return_or_nul(data):
    with suppress(InputError):
        assert not {"\r", "\0"} & set(decode(data, "f"))


@pytest.mark.parametrize("parse", PARSERS)
@pytest.mark.parametrize("depth", [40, 500_000])
def test_deep_nesting_is_refused(parse, depth):
    with pytest.raises(InputError, match="limit of 32 levels"):
        parse("[" * depth + "]" * depth, "f")


@pytest.mark.parametrize("parse", PARSERS)
def test_too_many_values_are_refused(parse):
    with pytest.raises(InputError, match="limit of 200,000 values"):
        parse("[" + "1," * 200_001 + "1]", "f")


def test_an_alias_bomb_is_refused_and_a_plain_alias_is_read():
    levels = ["a0: &a0 [x, x]"] + [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="limit"):
        parse_yaml("\n".join(levels), "f")
    assert parse_yaml("a: &pets [cat]\nnames: *pets", "f")["names"] == ["cat"]


def test_an_oversized_file_is_refused(tmp_path):
    (tmp_path / "big.txt").write_bytes(b"a\n" * (1024 * 1024 + 1))
    with pytest.raises(InputError, match="limit of 2 MB"):
        documents.read_text(tmp_path / "big.txt")


def test_code_in_a_document_is_not_run(tmp_path):
    with pytest.raises(InputError, match="plain Python literal"):
        parse_literal(f"open({str(tmp_path / 'a')!r}, 'w')", "f")
    parse_yaml(f"!!python/object/apply:os.mkdir [{str(tmp_path / 'b')!r}]", "f")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("value", "numbers", "counts"),
    [
        ("[640, 384]", (640, 384), (640, 384)),
        ([["1.5"], 2], (1.5, 2), ()),
        ("nan", (), ()),
        (10**400, (), ()),
        ([1, None], (), ()),
        (True, (), ()),
    ],
    ids=range(6),
)
def test_numbers_are_taken_whole_or_not_at_all(value, numbers, counts):
    assert (as_numbers(value), as_counts(value)) == (numbers, counts)
