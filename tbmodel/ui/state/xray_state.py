"""The state of the X-ray and reader study pages."""

from dataclasses import dataclass, field

from tbmodel.ui.state.form_state import PatientFormState


@dataclass(slots=True)
class XrayState:
    """The inputs that accompany the uploaded image, and the reader study sign-in."""

    form: PatientFormState = field(default_factory=PatientFormState)
    lung_ranges: dict[str, tuple[int, int]] = field(default_factory=dict)  # by axis, in percent of the image size
    heat_map_opacity: int = 60  # percent
    reader_id: int | None = None  # None unless signed in to a reader study
    was_signed_in: bool = False  # mirrored in the URL, so that a new session can explain why it asks for the code again

    def reset_inputs(self) -> None:
        """Clear the form and the lung ranges, so that one patient's inputs never apply to the next image."""
        self.form = PatientFormState()
        self.lung_ranges = {}

    def set_reader(self, reader_id: int | None) -> None:
        """Sign in `reader_id`, or sign out if it is None."""
        self.reader_id = reader_id
        self.was_signed_in = reader_id is not None
