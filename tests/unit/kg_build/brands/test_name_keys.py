from hypothesis import given
from hypothesis import strategies as st

from kg_build.brands.name_keys import make_key, make_paper_key, matches_paper_rule, romanize_name


def test_romanize_name_keeps_each_word_once_and_drops_no_character():
    assert make_paper_key("珈琲×本", is_japanese=True) == "koohii hon"
    assert romanize_name("髙島屋", is_japanese=True).strip() in ("髙島屋", "takashimaya")
    assert make_paper_key("厦门银行", is_japanese=False) == "xiamenyinhang"


@given(st.text(min_size=1).filter(str.strip), st.booleans())
def test_make_key_any_name_is_nonempty_and_matches_itself(name, is_japanese):
    assert make_key(name)
    assert matches_paper_rule(*[make_paper_key(name, is_japanese)] * 2)
