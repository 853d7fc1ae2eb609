"""Feedback for the exercises in the notebooks."""

from numbers import Real


def check_answer(answer: object, expected: float, tolerance: float, hint: str) -> None:
    """Print whether an answer is correct. It never raises, so a notebook with open exercises runs to its end.

    Parameters
    ----------
    answer
        A number, or None if the exercise is not answered yet.
    expected, tolerance
        The answer is correct if it is within `tolerance` of `expected`.
    hint
        Printed if it is not.
    """
    if answer is None:
        print("Not answered yet.")
    elif not isinstance(answer, Real):
        print(f"✗ The answer must be a number, not {type(answer).__name__}.")
    elif abs(float(answer) - expected) <= tolerance:
        print(f"✓ Correct: {float(answer):.4g}")
    else:
        print(f"✗ {float(answer):.4g} is not correct. {hint}")
