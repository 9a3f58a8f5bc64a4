"""The user actions of the random walk."""

from contextlib import ExitStack
from functools import partial

from playwright.sync_api import expect

from tbmodel.language import _
from tbmodel.reporting.common.formatting import capitalize_first
from tests.support.browser import driver
from tests.support.browser.expected_state import COUNT_SETTING_TEMPLATES, POPULATION_BY_MODEL
from tests.support.browser.walk_assertions import (
    assert_download_matches,
    get_displayed_answers,
    wait_for_expected_state,
    wait_until_results_dimmed,
)
from tests.support.browser.walk_constants import (
    AGE_VALUES,
    BANNER_SELECTOR,
    EXAMPLE_LABELS,
    EXPANDER_SELECTOR,
    MAX_TRADE_OFF,
    MODEL_LABELS,
    NUMERIC_INPUTS,
    OVERSIZED_FILE_NAME,
    PAGE_TITLES,
    PAGES_WITH_COUNT_INPUTS,
    PAGES_WITH_SETTING,
    PRESENT_OPTIONS_SELECTOR,
    QUESTIONS,
    REGIMEN_LABELS,
    RULE_LABELS,
    SETTING_LABELS,
    SETTING_LABELS_BY_MODEL,
    SLIDER_KEYS,
    SNAPSHOT_SCRIPT,
    WEIGHT_VALUES,
    NumericInput,
    get_age_label,
    get_option_text,
    get_weight_label,
)

# These delays are the simulated network fault. The first exceeds the slider's debounce and the dimming delay.
INPUT_STALL_MS = 600
DOWNLOAD_STALL_MS = 500
# Streamlit sets an inline height on an expander for the duration of its animation.
IS_EXPANDED_SCRIPT = """selector => {
    const expander = document.querySelector(selector);
    return expander.open && !expander.style.height && !expander.getAnimations().length;
}"""


class WalkActions:
    """Actions that each operate on `page` and apply the same change to `state`, an `ExpectedState`."""

    def __init__(self, page, state, rng, proxy, page_names, upload_directory):
        self.page = page
        self.state = state
        self.rng = rng
        self.proxy = proxy
        self.page_names = page_names
        self.upload_directory = upload_directory

    def _choose(self, options):
        return self.rng.choice(list(options))

    def has_slider(self):
        """Return whether the page displays the trade-off slider."""
        return bool(self.page.evaluate(SNAPSHOT_SCRIPT)["sliderValue"])

    def change_page(self):
        """Navigate to another page. Patient and Policy have double weight."""
        candidates = [*self.page_names, "patient", "policy"]
        page_name = self._choose(name for name in candidates if name != self.state.page_name)
        driver.follow_link(self.page, PAGE_TITLES[page_name])
        self.state.page_history.append(page_name)

    def navigate_back(self):
        """Press the browser's Back button."""
        self.page.go_back()
        self.state.page_history.pop()

    def reload_page(self):
        """Reload the page, which starts a new session."""
        self.page.reload()
        self.state.reset_session()
        self.page.get_by_test_id("stMain").wait_for()

    def drop_connection(self):
        """Disconnect the browser until it displays the offline banner."""
        with self.proxy.drop_connections():
            expect(self.page.locator(BANNER_SELECTOR)).to_have_attribute("data-message", "offline")

    def move_slider(self):
        """Press a key that changes the trade-off."""
        trade_off = self.state.effective_trade_off
        keys = []
        for key, (_press_count, step) in SLIDER_KEYS.items():
            limit = MAX_TRADE_OFF if step > 0 else 0
            if trade_off != limit:
                keys.append(key)
        key = self._choose(keys)
        press_count, step = SLIDER_KEYS[key]
        for _press in range(press_count):
            driver.get_slider(self.page).press(key)
        trade_off += press_count * step
        self.state.trade_off = round(min(max(0, trade_off), MAX_TRADE_OFF), 1)

    def _get_comboboxes(self):
        """Return the label, option labels and current option of each combobox, keyed by its field of `state`."""
        state = self.state
        comboboxes = {"model": ("Model", MODEL_LABELS, state.model)}
        if state.page_name in PAGES_WITH_SETTING and state.active_example != "in-india":
            setting_labels = SETTING_LABELS_BY_MODEL.get(state.model, SETTING_LABELS)
            comboboxes["setting_option"] = ("Setting", setting_labels, state.valid_setting_option)
        if state.page_name in ("patient", "patient_list"):
            comboboxes["regimen"] = ("Planned regimen", REGIMEN_LABELS, state.regimen)
        if state.page_name == "policy":
            comboboxes["rule"] = ("Threshold rule", RULE_LABELS, state.rule or "calibrated")
        return comboboxes

    def select_option(self):
        """Select another option in a combobox, by click, Enter or Tab. A missing setting is selected first."""
        state = self.state
        comboboxes = self._get_comboboxes()
        needs_setting = "setting_option" in comboboxes and not state.effective_setting
        field_name = "setting_option" if needs_setting else self._choose(comboboxes)
        label, option_labels, current_option = comboboxes[field_name]
        excluded_options = {current_option}
        if state.page_name == "present":
            excluded_options.update(COUNT_SETTING_TEMPLATES)
            self._expand_present_options()
        option = self._choose(option for option in option_labels if option not in excluded_options)
        text = option_labels[option] if field_name == "model" else get_option_text(option_labels[option])
        combobox = driver.open_combobox(self.page, _(label))
        option_element = self.page.get_by_role("option", name=text).first
        submit_methods = [option_element.click]
        if combobox.is_editable():
            combobox.fill(text)
            submit_methods += [partial(combobox.press, "Enter"), partial(combobox.press, "Tab")]
        option_element.wait_for()
        submit = self._choose(submit_methods)
        submit()
        setattr(state, field_name, option)
        if field_name == "setting_option":
            state.setting_population = POPULATION_BY_MODEL[state.model]

    def _expand_present_options(self):
        if not self.page.locator(f"{PRESENT_OPTIONS_SELECTOR}[open]").count():
            self.page.locator(f"{PRESENT_OPTIONS_SELECTOR} summary").click()
            self.page.wait_for_function(IS_EXPANDED_SCRIPT, arg=PRESENT_OPTIONS_SELECTOR)

    def toggle_expander(self):
        """Open or close an expander."""
        self._choose(self.page.locator(EXPANDER_SELECTOR).all()).click()

    def get_input_names(self):
        """Return the names of the editable inputs on the page. A repeated name has a higher weight."""
        state = self.state
        names = []
        uses_counts = state.valid_setting_option in COUNT_SETTING_TEMPLATES and state.active_example != "in-india"
        if state.page_name in PAGES_WITH_COUNT_INPUTS and uses_counts:
            names += ["tested", "resistant"]
        if state.page_name == "policy" and state.effective_setting:
            names.append("supply")
        if state.page_name == "plan" and state.effective_setting:
            names += ["caseload", "tests", "dlm_price", "flq_price"]
        if state.page_name == "patient":
            displayed_answers = get_displayed_answers(self.page.evaluate(SNAPSHOT_SCRIPT))
            names += ["age", "age", "age", "weight", *displayed_answers]
        return names

    def _prepare_edit(self, input_names=None):
        """Choose one of `input_names` (default: all), make it visible, and return a function that edits it."""
        name = self._choose(input_names or self.get_input_names())
        return self._prepare_answer(name) if name in QUESTIONS else self._prepare_numeric_edit(name)

    def _prepare_answer(self, name):
        label, options = QUESTIONS[name]
        # The empty answer has the highest weight, so that safeguards seldom override the model.
        empty_option = list(options)[-1]
        candidates = [*options, *[empty_option] * 3]
        option = self._choose(option for option in candidates if options[option] != self.state.answers.get(name))
        button_group = self.page.get_by_test_id("stButtonGroup").filter(has_text=_(label))
        button = button_group.get_by_text(capitalize_first(_(option)), exact=True)

        def click_answer():
            click = self._choose([button.click, button.dblclick])
            click()
            self.state.answers[name] = options[option]

        return click_answer

    def _prepare_numeric_edit(self, name):
        if name == "age":
            numeric_input = NumericInput(get_age_label(), None, AGE_VALUES)
            current_values = self.state.answers
        elif name == "weight":
            numeric_input = NumericInput(get_weight_label(), None, WEIGHT_VALUES)
            current_values = self.state.answers
        else:
            numeric_input = NUMERIC_INPUTS[name]
            current_values = self.state.numeric_inputs
        field = self.page.get_by_role("textbox", name=_(numeric_input.label), exact=True).first
        if numeric_input.expander_title and not field.is_visible():
            self.page.locator("summary").filter(has_text=_(numeric_input.expander_title)).click()
            wait_for_expected_state(self.page, self.state)
        value = self._choose(value for value in numeric_input.values if value != current_values.get(name))

        def type_value():
            field.press("ControlOrMeta+a")
            field.press_sequentially(value)
            if self.rng.random() < 0.4:
                field.press("Enter")
            current_values[name] = value

        return type_value

    def edit_input(self):
        """Change a text input or the answer to a question."""
        apply_edit = self._prepare_edit()
        apply_edit()

    def edit_input_and_change_page(self):
        """Edit an input, and navigate without waiting for the server."""
        self.edit_input()
        self.change_page()

    def stall_connection(self):
        """Change an input while the connection is stalled, then resume the connection or drop it."""
        uses_slider = self.has_slider() and (not self.get_input_names() or self.rng.random() < 0.4)
        apply_edit = self.move_slider if uses_slider else self._prepare_edit()
        with self.proxy.stall_connections():
            apply_edit()
            self.page.wait_for_timeout(INPUT_STALL_MS)
            wait_until_results_dimmed(self.page)
            if self.rng.random() < 0.3:
                self.drop_connection()

    def change_patient(self):
        """Clear the patient form if it has answers. Otherwise load an example patient."""
        state = self.state
        if state.page_name == "patient" and (state.is_patient_edited or state.example):
            self.page.get_by_role("button", name=_("New patient")).click()
            state.reset_patient(None)
            return
        example = self._choose(EXAMPLE_LABELS)
        self.page.get_by_role("button", name=_(EXAMPLE_LABELS[example]), exact=True).click()
        state.reset_patient(example)
        if state.page_name != "patient":
            state.page_history.append("patient")

    def select_presented_example(self):
        """Select an example patient, or the whole programme, on the Present page."""
        example = self._choose([None, None, *EXAMPLE_LABELS])
        self.state.presented_example = example
        label = EXAMPLE_LABELS.get(example, "Whole programme")
        self.page.get_by_test_id("stButtonGroup").get_by_text(_(label), exact=True).click()

    def upload_file(self):
        """Upload a file that differs from the page's current one."""
        page_name = self.state.page_name
        candidates = sorted(self.upload_directory.glob(f"{page_name}?.*"))
        path = self._choose(path for path in candidates if path != self.state.uploads.get(page_name))
        self.page.locator("input[type=file]").first.set_input_files(path)
        self.state.uploads[page_name] = path
        expect(self.page.get_by_test_id("stMain")).to_contain_text(path.name)

    def upload_oversized_file(self):
        """Upload a file that the browser rejects, then replace it or remove it."""
        self.page.locator("input[type=file]").first.set_input_files(self.upload_directory / OVERSIZED_FILE_NAME)
        wait_until_results_dimmed(self.page)
        expect(self.page.locator(BANNER_SELECTOR)).to_have_attribute("data-message", "refused")
        remove_button = self.page.get_by_role("button", name=f"Remove {OVERSIZED_FILE_NAME}")
        clear_rejection = self._choose([self.upload_file, remove_button.click])
        clear_rejection()

    def remove_file(self):
        """Remove the page's upload."""
        self.page.get_by_role("button", name=_("Remove"), exact=True).click()
        del self.state.uploads[self.state.page_name]

    def get_download_labels(self):
        """Return the English labels of the download buttons that the walk uses on this page."""
        state = self.state
        match state.page_name:
            case "patient" if state.has_advice():
                return ["Printout"]
            case "patient_list" if state.effective_setting and "patient_list" in state.uploads:
                return ["CSV"]
            case "policy" if state.effective_setting:
                return ["Two-page brief", "Table per 100"]
            case "plan" if state.effective_setting:
                return ["Printable brief"]
            case "evidence":
                return ["Model card"]
        return []

    def download_file(self):
        """Download a file and check it: usually right after an edit, and sometimes over a stalled connection."""
        label = self._choose(self.get_download_labels())
        edits = [None]
        # Changing the answer to a question could remove the download button.
        numeric_input_names = [name for name in self.get_input_names() if name not in QUESTIONS]
        if numeric_input_names and self.state.effective_setting:
            edits += [self._prepare_edit(numeric_input_names)] * 3
        if self.has_slider():
            edits.append(self.move_slider)
        with self.page.expect_download() as download_info, ExitStack() as stall_stack:
            if self.rng.random() < 0.25:
                stall_stack.enter_context(self.proxy.stall_connections())
                stall_stack.callback(self.page.wait_for_timeout, DOWNLOAD_STALL_MS)
            if apply_edit := self._choose(edits):
                apply_edit()
            buttons = self.page.get_by_test_id("stDownloadButton").filter(has_not_text=_("Template (CSV)"))
            buttons.get_by_role("button", name=_(label)).first.click()
        assert_download_matches(label, download_info.value.path().read_bytes(), self.state)
