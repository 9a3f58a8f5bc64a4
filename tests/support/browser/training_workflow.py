"""The UI steps from a simulated register export to a trained model. Shared by the tests and a benchmark."""

import re

from playwright.sync_api import expect

from tests.support.browser.driver import click_button, fill_field, select_option, upload_file
from tests.support.exports import DRUG_BY_TEST_HEADER

POPULATION_NAME = "Северный район"
COLUMN_ROLES = {"Лечился раньше": "Treated for TB before", "Судимость": "Ever in prison"}
# Column label -> the labels of codes 1 and 2.
CODE_LABELS = {"Sex": ("Male", "Female"), "Treated for TB before": ("Yes", "No")}
CODE_LABELS |= dict.fromkeys(DRUG_BY_TEST_HEADER.values(), ("Resistant", "Susceptible"))


def map_columns(page):
    """Map the export's headers and codes in the column map editor, and return the number of comboboxes used."""
    selections = {f'What is "{header}"?': role for header, role in (COLUMN_ROLES | DRUG_BY_TEST_HEADER).items()}
    for column_label, code_labels in CODE_LABELS.items():
        for code, code_label in enumerate(code_labels, 1):
            selections[f'{column_label}, code "{code}"'] = code_label
    for label, option in selections.items():
        select_option(page, re.compile(f"^{re.escape(label)}"), option, exact=True)
    return len(selections)


def submit_training_form(page, population_name):
    """Enter `population_name` and click Train, without waiting for the model."""
    fill_field(page, "Whose patients", population_name)
    page.get_by_role("button", name="Train", exact=True).click()


def start_training(page, register_path, population_name=POPULATION_NAME):
    """Upload a register that needs no column mapping, and start training on it."""
    upload_file(page, register_path)
    submit_training_form(page, population_name)


def wait_for_model(page):
    """Wait up to 180 seconds for the trained model to be displayed."""
    expect(page.locator(".answer.trained")).to_be_visible(timeout=180_000)


def train_from_export(page, export_path):
    """Upload and map an export, then train and activate a model.

    Returns the click count: two for the file, two for each combobox, and one each for the text input and two buttons.
    """
    upload_file(page, export_path)
    combobox_count = map_columns(page)
    submit_training_form(page, POPULATION_NAME)
    wait_for_model(page)
    click_button(page, "Use it on every page")
    return 2 + 2 * combobox_count + 3
