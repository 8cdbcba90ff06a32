"""Hypothesis strategies that splice fragments into valid inputs."""

from hypothesis import strategies as st

PIECES = st.sampled_from(
    [
        *"\"'<>{}[](),;:.=#%@\\|/-+ \t\n\r\0é朝",
        "",
        "nan",
        "inf",
        "1e999",
        "9" * 30,
        "null",
        "\ufeff",
        "0",
    ]
)


@st.composite
def mutate_text(draw, *texts, pieces=PIECES):
    text = draw(st.sampled_from(texts))
    for _ in range(draw(st.integers(0, 4))):
        index = draw(st.integers(0, len(text)))
        text = text[:index] + draw(pieces) + text[index + draw(st.integers(0, 4)) :]
    return text
