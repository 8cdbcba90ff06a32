"""BCP 47 tags for names, from their script. The tables do not record a name's language."""

import polars as pl

# Script extensions would match punctuation that several scripts share.
_KANA = r"[\p{sc=Hiragana}\p{sc=Katakana}]"
_HAN = r"\p{sc=Han}"
_HANGUL = r"\p{sc=Hangul}"
# `und` marks a script that several major languages use.
_TAG_BY_SCRIPT = {
    "Thai": "th",
    "Greek": "el",
    "Hebrew": "he",
    "Georgian": "ka",
    "Armenian": "hy",
    "Khmer": "km",
    "Lao": "lo",
    "Tamil": "ta",
    "Arabic": "und-Arab",
    "Cyrillic": "und-Cyrl",
    "Devanagari": "und-Deva",
}
_MIN_SCRIPT_SHARE = 0.2


def build_language_expression(text: pl.Expr, city_names: pl.Series) -> pl.Expr:
    """Return the tag of `text`, or null for Latin script.

    Han characters alone are Chinese, unless `city_names` are largely in kana or hangul.
    """
    han_count, kana_count, hangul_count = (
        int(city_names.str.contains(script).sum()) for script in (_HAN, _KANA, _HANGUL)
    )
    han_tag = "zh"
    if max(kana_count, hangul_count) > _MIN_SCRIPT_SHARE * han_count:
        han_tag = "ja" if kana_count >= hangul_count else "ko"
    tags = {_KANA: "ja", _HANGUL: "ko", _HAN: han_tag}
    # One letter, such as a Greek alpha in a Latin name, is a symbol.
    tags |= {rf"\p{{sc={script}}}{{2}}": tag for script, tag in _TAG_BY_SCRIPT.items()}
    return pl.coalesce(
        pl.when(text.str.contains(pattern)).then(pl.lit(tag)) for pattern, tag in tags.items()
    )
