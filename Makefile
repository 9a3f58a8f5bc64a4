PYTHON ?= python3
# The folder that holds the outside data: see docs/methods.md.
DATA ?= ../shared/data
BIN := .venv/bin

.PHONY: run app dev messages xray xray-train xray-graphs test test-slow lint models xray-model bench screenshots

run:
	$(PYTHON) run.py

test:
	TBMODEL_DATA=$(DATA) $(PYTHON) run.py test

app:
	$(PYTHON) run.py setup

dev xray xray-train:
	$(PYTHON) run.py setup $@

test-slow: dev
	TBMODEL_DATA=$(DATA) $(BIN)/pytest -n 2 -m slow

lint: dev xray-train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

models: app
	$(BIN)/tbmodel countries $(DATA)/who/who_rr_fq_2019-2024.csv --out models/countries
	$(BIN)/tbmodel train $(DATA)/moldova/tbl_WGS_allRR.csv --columns moldova --drug-results none --out models/moldova
	$(BIN)/tbmodel international $(DATA)/cryptic/rr_drug_results.csv $(DATA)/moldova/tbl_WGS_allRR.csv \
		--columns moldova --out models/international
	$(BIN)/tbmodel simulate --patients 540 --seed 1 --out build/demo.csv
	$(BIN)/tbmodel train build/demo.csv --out models/demo
	$(BIN)/tbmodel train build/demo.csv --pipeline nn-pi --out models/demo-network
	$(BIN)/tbmodel study build/demo.csv --no-report --out models/demo-study

xray-graphs: dev xray-train
	$(BIN)/python -m tbmodel.xray.training.export

xray-model: xray-train
	$(BIN)/tbmodel xray train $(DATA)/xray/shenzhen.csv --recipe cpu --own-check --out models/xray \
		--findings $(DATA)/xray/shenzhen_findings.csv --outlines $(DATA)/xray/shenzhen_lesions.json \
		--source "Trained on one hospital's images, with healthy controls only and no patient known to have HIV. Images from the National Library of Medicine, NIH, and Shenzhen No. 3 People's Hospital (Jaeger et al. 2014); findings and outlines by radiologists (Yang et al. 2022)."

bench: dev xray-train
	TBMODEL_DATA=$(DATA) $(BIN)/python -m benchmarks

screenshots: dev
	$(BIN)/python -m docs.screenshots

messages: app
	$(BIN)/python -m tbmodel.locales
