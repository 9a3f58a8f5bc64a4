"""The state of a patient form."""

from dataclasses import dataclass, field

from tbmodel.data.schema.columns import Column, Schema
from tbmodel.errors import InputError
from tbmodel.guideline.dosing import MONTHS_PER_YEAR
from tbmodel.language import N_
from tbmodel.recommendation.example_patients import EXAMPLE_PATIENTS
from tbmodel.ui.state.numeric_inputs import format_numeric_input, parse_numeric_input

# An infant's doses depend on the month, and a phone's numeric keypad cannot type "4 months".
AGE_IN_MONTHS = Column(name="age_months", kind="number", label=N_("Age in months"), range=(0, 12))


@dataclass(eq=False, slots=True)
class PatientFormState:
    """One patient's unparsed answers. Each patient has a new instance, and instances compare by identity."""

    answers: dict[str, str] = field(default_factory=dict)  # by column name; a list is "no", "yes" or its levels
    example_name: str | None = None  # the example patient that prefilled the form
    regimen_key: str | None = None  # for this patient only, in place of the session's planned regimen

    @classmethod
    def from_example(cls, example_name: str) -> PatientFormState:
        """Create a form that is prefilled from `EXAMPLE_PATIENTS[example_name]`."""
        answers = {
            name: value if isinstance(value, str) else format_numeric_input(value or 0)
            for name, value in EXAMPLE_PATIENTS[example_name].answers.items()
        }
        return cls(answers, example_name)

    @property
    def is_edited(self) -> bool:
        """Whether the non-empty answers differ from the form's initial answers."""
        non_empty_answers = {name: answer for name, answer in self.answers.items() if answer}
        initial_answers = self.from_example(self.example_name).answers if self.example_name else {}
        return non_empty_answers != initial_answers

    @property
    def is_under_one_year(self) -> bool:
        """Whether the age was typed as 0, so that the form asks for AGE_IN_MONTHS."""
        return self.answers.get("age", "").strip() == "0"

    def fill_unanswered_with_no(self, schema: Schema) -> None:
        """Set the answer to "no" for each column of `schema` that is unanswered. An explicit Unknown stays."""
        self.answers.update({column.name: "no" for column in schema if column.name not in self.answers})

    def parse_answers(self, schema: Schema) -> tuple[dict[str, str | float | None], str]:
        """Return the value of each column of `schema`, and the message for the first invalid number, or "".

        A value is None if it is unanswered or invalid, and "" if it is Unknown. A level that the column lacks, such as
        another model's district, stays in `answers` and is returned as None.
        """
        values: dict[str, str | float | None] = {}
        error_message = ""
        for column in schema:
            answer = self.answers.get(column.name)
            if column.is_numeric:
                try:
                    values[column.name] = self._parse_number(column)
                except InputError as error:
                    values[column.name] = None
                    error_message = error_message or str(error)
            elif column.kind == "list":
                values[column.name] = answer
            else:
                values[column.name] = answer if answer in ("", *column.levels) else None
        return values, error_message

    def _parse_number(self, column: Column) -> float | None:
        if column.name == "age" and self.is_under_one_year:
            months = parse_numeric_input(self.answers.get(AGE_IN_MONTHS.name, ""), AGE_IN_MONTHS)
            return (months or 0) / MONTHS_PER_YEAR
        return parse_numeric_input(self.answers.get(column.name, ""), column)
