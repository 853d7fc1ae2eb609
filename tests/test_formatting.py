"""Messages and checks keep their amounts and parameters as data."""

import math
import pickle
from string import Formatter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from entropy_core.checks import Check, CheckKind, Remedy, list_remedies
from entropy_core.formatting import Message, convert_unit, join_text, render_text


def test_amounts_are_rendered_in_the_readers_unit():
    message = Message("{gap:.3f nats} above {entropy:nats} at T = {t:g}", gap=math.log(2), entropy=(1, 0.1), t=2.0)
    assert message == "0.693 nats above 1.00 ± 0.10 nats at T = 2"
    assert render_text(message, "bits") == "1.000 bits above 1.44 ± 0.14 bits at T = 2"
    assert render_text(pickle.loads(pickle.dumps(message)), "bits") == render_text(message, "bits")


def test_an_interface_names_parameters_after_the_unit_is_chosen():
    message = join_text(" ", [Message("{gap:.1f nats}.", gap=1), Message("Raise {@time_limit} or {@seed}.")])
    text = render_text(convert_unit(message, "bits"), name_parameter={"time_limit": "--time_limit"}.get)
    assert text == "1.4 bits. Raise --time_limit or seed."


@given(st.text("{}@:.1 natsx"))
def test_text_from_users_is_never_converted(text):
    assert render_text(join_text(text, [f"{text} 1.5 nats", text]), "bits") == f"{text} 1.5 nats{text}{text}"


@pytest.mark.parametrize("kind", CheckKind)
def test_no_check_writes_a_unit_as_literal_text(kind):
    for template in (kind.label, kind.finding, kind.success, kind.remedy.value):
        assert not any("nats" in literal for literal, *_ in Formatter().parse(template))


def test_only_the_longest_time_limit_is_advised():
    checks = [Check(CheckKind.WEIGHTS, False, required_seconds=seconds) for seconds in (90, 1234, 0)]
    checks += [Check(CheckKind.TAILS, True, required_seconds=9999), Check(CheckKind.EFFICIENCY, False)]
    assert list_remedies(checks) == ["Raise time_limit to at least 1,200 s.", Remedy.USE_ANNEALING.value]
