import pytest

from hardgrasp.pipeline.wording import dimensions, percent


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0, "0%"),
        (1e-6, "<0.01%"),
        (1 / 4000, "0.03%"),
        (0.004, "0.4%"),
        (0.5, "50%"),
        (0.99, "99%"),
        (399 / 400, "99.8%"),
        (0.9996, "99.96%"),
        (1 - 1e-6, ">99.99%"),
        (sum([0.1] * 10) - 1e-16, "100%"),
    ],
)
def test_only_none_is_0_and_only_all_is_100_percent(share, text):
    assert percent(share) == text


def test_a_metre_is_written_without_an_exponent():
    assert dimensions((1.2, 0.04, 0.0025)) == "1200 x 40 x 2.5 mm"
