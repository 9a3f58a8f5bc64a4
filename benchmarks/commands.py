"""Benchmark of every regimen command and its Python function at three input sizes, and of `predict` against pandas."""

import sys

import pandas as pd

import tbmodel
from benchmarks.measure import (
    DATA_DIRECTORY,
    PATIENT_COUNTS,
    SEED,
    measure_call,
    measure_command,
    measure_process,
    print_command_and_call_rows,
    print_header,
    print_row,
)

# Command name to (arguments, Python expression). Order matters: later commands read the output of earlier ones.
COMMANDS = {
    "simulate": (f"--patients {{n}} --seed {SEED} --out {{n}}.csv", f"tbmodel.simulate({{n}}, {SEED})"),
    "check": ("{n}.csv", "tbmodel.check('{n}.csv')"),
    "train": ("{n}.csv --out m{n}", "tbmodel.train('{n}.csv')"),
    "show": ("m{n} --json", "tbmodel.show('m{n}')"),
    "policy": ("m{n} --setting IND", "tbmodel.policy('m{n}', setting='IND')"),
    "predict": (
        "m{n} {n}.csv --ignore-results --intervals --out p{n}.csv",
        "tbmodel.predict('m{n}', '{n}.csv', ignore_results=True, intervals=True)",
    ),
    "pocket": ("m{n} --language ru --out p{n}.html", "tbmodel.pocket('m{n}', language='ru')"),
    "evaluate": ("p{n}.csv --outcome flq --risk risk", "tbmodel.evaluate('p{n}.csv', 'flq', 'risk')"),
    "validate": ("demo {n}.csv", "tbmodel.validate('demo', '{n}.csv')"),
    "update": ("demo {n}.csv --out u{n}", "tbmodel.update('demo', '{n}.csv')"),
}
PANDAS_BASELINE_SCRIPT = "import pandas as pd; pd.read_csv('list.csv').to_csv('copy.csv', index=False)"


def benchmark_countries() -> None:
    """Measure `countries` on WHO counts for Europe, the world, and ten copies of the world."""
    who_counts = pd.read_csv(DATA_DIRECTORY / "who/who_rr_fq_2019-2024.csv")
    replicated_counts = pd.concat(who_counts.assign(iso3=who_counts.iso3 + str(copy_index)) for copy_index in range(10))
    tables = {"europe": who_counts[who_counts.g_whoregion == "EUR"], "world": who_counts, "copies": replicated_counts}
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    measurements = (measure_command(f"countries {name}.csv --out {name}") for name in tables)
    print_row("`countries`", "command", "Europe, the world, ten copies", measurements)


def benchmark_large_lists() -> None:
    """Compare `predict` on 100,000 and 1,000,000 rows with a pandas read and write of the same file."""
    for patient_count, repeat_count in ((100_000, 3), (1_000_000, 1)):
        tbmodel.simulate(patient_count, SEED).drop(columns="flq").to_csv("list.csv", index=False)
        baseline = min(measure_process(sys.executable, "-c", PANDAS_BASELINE_SCRIPT) for _ in range(repeat_count))
        for model in ("international", "moldova", "demo", "demo-network"):
            arguments = f"predict {model} list.csv --setting MDA --out p.csv"
            measurement = min(measure_command(arguments) for _ in range(repeat_count))
            ratio = measurement.seconds / baseline.seconds
            print(f"predict {model}, {patient_count:,} rows: {measurement}; pandas {baseline}; ratio {ratio:.2f}")


def main() -> None:
    print_header()
    for arguments in ("--help", "template"):
        print_row(f"`{arguments}`", "command", "", [min(measure_command(arguments) for _ in range(5))])
    for name, (arguments, expression) in COMMANDS.items():
        print_command_and_call_rows(name, "patients", PATIENT_COUNTS, arguments, expression)
    print_row("`load`", "Python", "patients", (measure_call(f"tbmodel.load('m{size}')") for size in PATIENT_COUNTS))
    if DATA_DIRECTORY.is_dir():
        benchmark_countries()
    benchmark_large_lists()
