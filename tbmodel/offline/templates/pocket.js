{# Jinja comments are not emitted, so they do not count towards the page's size limit. #}
{# This script reads the form, looks up and sums entries of TABLES, and shows the result of pocket_rules.js. #}
const form = document.forms[0];
const result = document.getElementById("result");
const pinned = document.getElementById("pinned");
const UNKNOWN = 0;
const YES = 1;
const NO = 2;
const INVALID = -1;

{# The radio buttons are created here, since their markup would take a fifth of the size limit. #}
function createOptions(question) {
  const row = document.createElement("div");
  const labels = [...question.dataset.options.split("|"), form.dataset.unknown];
  labels.forEach((text, position) => {
    const label = row.appendChild(document.createElement("label"));
    const value = (position + 1) % labels.length;
    Object.assign(label.appendChild(document.createElement("input")), { type: "radio", name: question.dataset.name, value });
    label.appendChild(document.createElement("span")).textContent = text;
  });
  question.setAttribute("aria-label", question.firstChild.textContent);
  question.insertBefore(row, question.querySelector("p"));
}

{# Return every answer by name. A list adds one for each level, and "unrecognised" for a yes that names nothing. #}
function readAnswers() {
  const answers = {};
  for (const { name, type } of form.elements) if (name && type !== "checkbox") answers[name] ??= parseAnswer(name);
  for (const list of form.querySelectorAll(".question > p")) {
    const { name } = list.parentElement.dataset;
    const { index } = answers[name];
    const getAnswer = (isSelected) => ({ index: index === YES && !isSelected ? NO : index });
    const boxes = [...list.querySelectorAll("input")];
    const selectedNames = boxes.filter((box) => box.checked).flatMap((box) => TABLES.impliedLevels[box.name]);
    for (const box of boxes) answers[box.name] = getAnswer(selectedNames.includes(box.name));
    answers[`${name}/unrecognised`] = getAnswer(!selectedNames.length);
    list.hidden = index !== YES;
  }
  return answers;
}

{# Return the answer's `index` (an option, a bin, UNKNOWN or INVALID) and, for a valid number, its capped `value`. #}
function parseAnswer(name) {
  const text = form.elements[name].value.trim();
  const field = TABLES.numericFields[name];
  if (!field || !text) return { index: Number(text) };
  const value = /^\d+([.,]\d{1,2})?$/.test(text) ? Number(text.replace(",", ".")) : NaN;
  const isInRange = value >= field.range[0] && value <= field.range[1];
  if (!isInRange || (field.isInteger && !Number.isInteger(value))) return { index: INVALID };
  const index = field.binStarts.filter((start) => value >= start).length;
  return { index, value: Math.min(value, field.cap ?? value) };
}

{# Return the answer's term (see risk_table.py), interpolated between the two knots if the predictor is numeric. #}
function getTerm(name, { index, value }) {
  const terms = TABLES.risk.terms[name];
  const knots = TABLES.risk.knots[name];
  if (!knots) return terms[index - 1];
  const weight = (value - knots[0]) / (knots[1] - knots[0]);
  return terms[0].map((start, i) => start + weight * (terms[1][i] - start));
}

{# Return [risk, lower limit, upper limit] of the 95% interval. #}
function computeRisk(answers) {
  const { base, terms, patterns, prevalenceMargins, maxLogOdds, scale } = TABLES.risk;
  const sums = [...base];
  const pattern = patterns.names.reduce((index, name) => 3 * index + answers[name].index, 0);
  sums[0] += patterns.logOdds[pattern];
  for (const name in terms) {
    if (answers[name].index === UNKNOWN) continue;
    getTerm(name, answers[name]).forEach((value, i) => (sums[i] += value));
  }
  const [logOdds, ...components] = sums;
  const variance = Math.max(components.pop(), 0);
  const halfWidth = Math.hypot(Math.sqrt(variance), patterns.halfWidths[pattern], ...components) / scale;
  const [lower, upper] = prevalenceMargins.map((margin) => Math.hypot(halfWidth, margin));
  const toRisk = (value) => 1 / (1 + Math.exp(-Math.max(-maxLogOdds, Math.min(maxLogOdds, value))));
  return [logOdds, logOdds - lower, logOdds + upper].map(toRisk);
}

{# Return the index along one axis of the decision diagrams (see advice_table.py). #}
function getAxisIndex(axis, answers, risk) {
  if (axis === "_high") return Number(risk >= TABLES.threshold);
  const isAnswered = (name) => answers[name].index !== UNKNOWN;
  if (axis === "_other") return Number(Object.keys(answers).some((name) => !TABLES.classes[name] && !TABLES.predictors.includes(name) && isAnswered(name)));
  if (axis !== "_answered") return TABLES.classes[axis][answers[axis].index];
  return Number(TABLES.predictors.some((name) => !TABLES.classes[name] && isAnswered(name)));
}

{# Return the index of the leaf that `indices`, one per axis, reach (see decision_diagram.py). #}
function followDiagram(root, nodes, indices) {
  let node = root;
  while (node >= 0) {
    const [axis, ...children] = nodes[node];
    node = children[indices[axis]];
  }
  return ~node;
}

{# Return the outcome of the safeguards, by slot name. #}
function lookUpScreening(answers, risk) {
  const indices = TABLES.axes.map((axis) => getAxisIndex(axis, answers, risk));
  const slots = {};
  for (const { root, nodes, leaves, slots: names } of TABLES.diagrams) {
    const leaf = leaves[followDiagram(root, nodes, indices)];
    names.forEach((name, i) => (slots[name] = leaf[i].map((clause) => TABLES.clauses[clause]).join(" ")));
  }
  return slots;
}

{# Return the value of every slot that the page displays for `answers`. #}
function computeSlots(answers) {
  const indices = Object.values(answers).map(({ index }) => index);
  if (indices.includes(INVALID)) return { invalid: true };
  const estimates = computeRisk(answers);
  const [risk, low, high] = estimates;
  const screening = lookUpScreening(answers, risk);
  const plannedKey = document.getElementById("regimen").value;
  const plan = buildPlan(screening, plannedKey, answers);
  if (indices.every((index) => index === UNKNOWN)) return { empty: true, relevant: plan.relevant };
  const slots = { ...describePlan(plan, screening, answers), relevant: plan.relevant };
  if (!screening.hasRisk || !plan.today) return slots;
  [slots.risk, slots.low, slots.high] = estimates.map((value) => TABLES.percentLabels[Math.round(100 * value)]);
  slots.estimates = estimates.join();
  slots.borderline = slots.choice && low < TABLES.threshold && TABLES.threshold <= high;
  const notes = Object.entries(TABLES.unseenNotes).map(([name, byIndex]) => byIndex[answers[name].index]);
  slots.unseen = notes.filter(Boolean).join(" ");
  return slots;
}

{# Show an eligibility question only if it is answered, or if its answer can change this patient's plan. #}
function showRelevantQuestions(relevantNames, answers) {
  const isUnconfirmedChild = answers.age.value < TABLES.childAgeLimit && answers.xpert_rif.index !== YES;
  const names = [...relevantNames, "medicines", "allergies", isUnconfirmedChild && "rr_tb_contact"];
  const isMale = answers.sex.index === TABLES.maleIndex;
  for (const question of document.querySelectorAll("#eligibility > [data-name]")) {
    const { name } = question.dataset;
    const isInapplicable = isMale && TABLES.femaleOnlyNames.includes(name) && answers[name].index !== YES;
    question.hidden = isInapplicable || (!names.includes(name) && !question.querySelector(":checked"));
  }
}

{# Return a list item for a string, or for an array of strings with one span each. #}
function createListItem(content) {
  const item = document.createElement("li");
  for (const textContent of [content].flat()) item.append(Object.assign(document.createElement("span"), { textContent }));
  return item;
}

{# Bind slots to elements: data-text sets the text, data-list the items, data-if the visibility, data-class the class. #}
function renderAdvice() {
  const answers = readAnswers();
  for (const name in TABLES.numericFields) form.elements[name].setAttribute("aria-invalid", answers[name].index === INVALID);
  const slots = computeSlots(answers);
  for (const element of document.querySelectorAll("[data-text]")) element.textContent = slots[element.dataset.text] || "";
  for (const element of document.querySelectorAll("[data-list]")) element.replaceChildren(...(slots[element.dataset.list] ?? []).map(createListItem));
  for (const element of document.querySelectorAll("[data-if]")) element.hidden = !slots[element.dataset.if];
  for (const element of document.querySelectorAll("[data-class]")) element.className = slots[element.dataset.class] ?? "";
  for (const name of ["status", "action", "choice", "drugs", "estimates"]) result.dataset[name] = slots[name] || "";
  if (slots.relevant) showRelevantQuestions(slots.relevant, answers);
}

{# Answer no to each ground for suspicion and visible eligibility question. An explicit Unknown stays. #}
function fillUnansweredWithNo() {
  const selector = "#eligibility > :not([hidden]), [data-name=prior_flq], [data-name=flq_contact]";
  for (const question of document.querySelectorAll(selector)) {
    if (!question.querySelector(":checked")) question.querySelector(`[value="${NO}"]`).checked = true;
  }
  renderAdvice();
}

form.querySelectorAll("[data-options]").forEach(createOptions);
form.oninput = form.onchange = renderAdvice;
form.onsubmit = (event) => event.preventDefault();
{# The reset event fires before the fields are cleared. #}
form.onreset = () => setTimeout(() => {
  form.querySelectorAll("details").forEach((section) => (section.open = false));
  renderAdvice();
  scrollTo(0, 0);
});
document.getElementById("default-to-no").addEventListener("click", fillUnansweredWithNo);
{# The pinned headline is visible only while the result is outside the viewport. #}
const updatePinned = ([entry]) => (pinned.style.opacity = entry.isIntersecting ? 0 : 1);
new IntersectionObserver(updatePinned, { rootMargin: "0px 0px -90px" }).observe(result);
{# Browsers restore form values on reload, which would show the previous patient's answers. #}
onpageshow = () => form.reset();
document.getElementById("expired").hidden = new Date().toISOString().slice(0, 10) <= TABLES.expiryDate;
document.getElementById("not-running").hidden = true;
form.hidden = false;
renderAdvice();
