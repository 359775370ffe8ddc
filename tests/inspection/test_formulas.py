import pytest

from sandbox import CHECKOUT
from scaler.api.modifiers import with_input_targets
from tests.inspection.checking import assert_says, edited, remarks

EXAMPLE = (CHECKOUT / "examples" / "office-hours.yaml").read_text()


def test_the_example_is_accepted():
    assert remarks(EXAMPLE) == []


@pytest.mark.parametrize(
    "case",
    [
        ("office > 0", "office > > 0", '14 error ... formula: column 10: unexpected ">"'),
        ("name: orders\n", "name: order\n", '14 error ... unknown name "orders"; did you mean "order"?'),
        ("office > 0 ? max(office, orders / 10) : ", "", "17 warning trigger 0 (cron) is not in the formula"),
        ('target: "1"', 'target: "0"', "15 error ... target must be above 0"),
        ('      target: "1"\n', "", "12 error ... needs both formula and target"),
        ("Europe/Oslo", "Europe/Olso", "20 error ... such as Europe/Oslo"),
        ("0 7 * * 1-5", "${START}", "21 error ... unfilled placeholder"),
        ("0 18 * * 1-5", "0 18 31 2 *", "22 warning ... a date that never comes"),
        ("name: office", "name: ${NAME}", "18 error ... unfilled placeholder"),
    ],
    ids=lambda case: case[-1],
)
def test_a_fault_is_told_once_on_its_line(case):
    assert_says(remarks(edited(*case[:2], EXAMPLE)), *case[2:])


@pytest.mark.parametrize(("given", "used"), [({}, "1"), ({"value": "0"}, "1"), ({"value": "x"}, "x")])
def test_an_input_may_leave_out_a_target_that_keda_does_not_ask_for(given, used):
    alone = {"triggers": [{"type": "kubernetes-workload", "metadata": given}]}
    assert with_input_targets(alone) == alone
    spec = with_input_targets(alone | {"advanced": {"scalingModifiers": {"formula": "a"}}})
    assert spec["triggers"][0]["metadata"] == {"value": used}
