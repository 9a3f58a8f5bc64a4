"""A simulated register export: an Excel workbook in Russian, with a title row and coded values."""

import numpy as np
import pandas as pd

from tbmodel.simulation.flaws import FlawedPopulation
from tbmodel.simulation.population import Population

DRUG_BY_TEST_HEADER = {"Тест 1": "Levofloxacin", "Тест 2": "Moxifloxacin", "Тест 3": "Ofloxacin"}


def write_russian_export(path, patient_count=1500, seed=3):
    """Write the export to `path`, and return the same patients in the standard columns."""
    register = FlawedPopulation(Population(seed, prevalence=0.27)).simulate_register(patient_count, seed)
    rng = np.random.default_rng(seed)
    result_codes = register.flq.map({"R": 1, "S": 2}).astype("Int64")
    drug_indices = rng.integers(3, size=patient_count)
    export = pd.DataFrame(
        {
            "Рег. №": register.id,
            "Год": register.year,
            "Возраст": register.age,
            "Пол": register.sex.map({"male": 1, "female": 2}),
            "Район": register.district,
            "Лечился раньше": (register.treatment_history != "new").map({True: 1, False: 2}),
            "Судимость": register.incarcerated.map({"yes": "да", "no": "нет"}),
            "Кабинет": rng.integers(1, 4, patient_count),
            **{header: result_codes.where(drug_indices == index) for index, header in enumerate(DRUG_BY_TEST_HEADER)},
        }
    )
    with pd.ExcelWriter(path) as writer:
        export.to_excel(writer, sheet_name="Регистр", startrow=2, index=False)
        writer.sheets["Регистр"].write(0, 0, "Регистр больных ТБ, 2016–2023")
    return register
