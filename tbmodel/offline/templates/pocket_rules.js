{# Combines the outcomes that rule_tables.py tabulates, as recommendation/eligibility.py and treatment_plan.py do. #}
{# No condition, dose or sentence is written here. A browser test compares the two on random patients. #}
const { rules: RULES, regimens: REGIMENS, inputs: INPUTS, messages: MESSAGES, shared: SHARED } = TABLES.clinical;
const FLQ_RESULTS = ["unknown", "susceptible", "resistant"];
const RESULT_BY_STEP = { replaced: "unknown", suspected: "unknown" };
const BLOCKING_STATUSES = ["rr_tb_not_confirmed", "needs_review"];
const overlaps = (first, second) => first.some((item) => second.includes(item));
const joinSentences = (...sentences) => sentences.flat().filter(Boolean).join(" ");
const getTexts = (rules) => rules.map((rule) => SHARED[rule.text]);
const getLabels = (names) => names.map((name) => INPUTS[name].label);
const mapValues = (object, transform) => Object.fromEntries(Object.entries(object).map(([key, value]) => [key, transform(value)]));
const fillList = (message, items, separator = "; ") => (items.length ? message.replace("%s", items.join(separator)) : "");

function lookUp([axes, root, nodes, leaves], answers) {
  return leaves[followDiagram(root, nodes, axes.map((axis) => answers[axis].index))];
}

const buildClosedEligibility = (exclusions, ruledOut) => ({ openness: "not_eligible", exclusions, ruledOut, openRules: [], concerns: [], drugs: [] });
const isMet = (rule) => rule.outcome === true;
const isUndecided = (rule) => rule.outcome === null;

{# Return the first option without a ruled-out drug, and the rules that rejected those before it. #}
function selectOption(options, drugExclusions) {
  const causes = new Set();
  for (const step of options) {
    const offered = [...step.drugs, ...step.alsoOffers];
    const conflicts = drugExclusions.filter((rule) => overlaps(rule.drugs, offered));
    if (!conflicts.length) return { step, offered, exclusions: [...causes] };
    conflicts.forEach((rule) => causes.add(rule));
  }
  return { exclusions: [...causes] };
}

{# `allRules` is RULES, each with this patient's `outcome`. #}
function assessStep(regimen, stepKey, allRules) {
  const result = RESULT_BY_STEP[stepKey] ?? stepKey;
  const selectRules = (indices) => indices.map((index) => allRules[index]).filter((rule) => rule.outcome !== false && SHARED[rule.results].includes(result));
  const rules = selectRules(regimen.rules);
  const drugExclusions = rules.filter((rule) => rule.drugs && isMet(rule));
  const ruledOut = drugExclusions.flatMap((rule) => rule.drugs);
  const closed = buildClosedEligibility(selectRules(regimen.notFor).filter(isMet), ruledOut);
  if (closed.exclusions.length) return closed;

  const modifications = rules.filter((rule) => rule.without);
  const removedDrugs = modifications.flatMap((rule) => rule.without);
  const { step, offered, exclusions } = selectOption(regimen.steps[stepKey].map((index) => SHARED[index]), drugExclusions);
  if (!step) return { ...closed, exclusions };

  const openRules = rules.filter((rule) => isUndecided(rule) && (!rule.drugs || overlaps(rule.drugs, offered)));
  return {
    openness: regimen.checkAlways || openRules.some((rule) => rule.ask) ? "check_first" : "eligible",
    concerns: selectRules(regimen.considerLonger).filter(isMet),
    drugs: step.drugs.filter((drug) => !removedDrugs.includes(drug)),
    step, exclusions, ruledOut, openRules, modifications,
  };
}

{# Return the regimen's eligibility by step key. FLQ resistance never reopens a regimen that a ruled-out drug closed. #}
function assessRegimen(regimen, allRules) {
  const stepKeys = [...new Set([...FLQ_RESULTS, ...Object.keys(regimen.steps)])];
  const byStep = Object.fromEntries(stepKeys.map((stepKey) => [stepKey, assessStep(regimen, stepKey, allRules)]));
  if (regimen.steps.unknown && byStep.resistant.step) {
    const rules = regimen.rules.map((index) => allRules[index]);
    const drugExclusions = rules.filter((rule) => rule.drugs && isMet(rule) && SHARED[rule.results].includes("unknown"));
    const { step, exclusions } = selectOption(regimen.steps.unknown.map((index) => SHARED[index]), drugExclusions);
    if (!step) byStep.resistant = buildClosedEligibility(exclusions, byStep.resistant.ruledOut);
  }
  return byStep;
}

{# Return every regimen's eligibility by step key, evaluating each rule once. #}
function computeEligibility(answers) {
  const allRules = RULES.map((rule) => ({ ...rule, outcome: lookUp(rule.table, answers) }));
  return mapValues(REGIMENS, (regimen) => assessRegimen(regimen, allRules));
}

function chooseDrug({ result, riskChoice }, longer) {
  const drug = { resistant: "DLM", susceptible: "FLQ", unknown: riskChoice }[result];
  if (!drug || !REGIMENS[TABLES.clinical.longer].hasChoice) return { drug: "", exclusions: [] };
  const { step, ruledOut, exclusions } = longer[riskChoice === "DLM" ? "replaced" : result];
  const isPossible = step && !overlaps(ruledOut, TABLES.clinical.choiceDrugs[drug]);
  return isPossible ? { drug, exclusions: [] } : { drug: "", exclusions };
}

function selectToday(regimen, byStep, { status, result }, choice) {
  if (!byStep[result].step) return byStep[result];
  if (status === "suspect_resistance" && byStep.suspected) return byStep.suspected;
  return regimen.hasChoice && result === "unknown" && choice.drug === "DLM" ? byStep.replaced : byStep[result];
}

{# Return those of `unknownNames` on which the undecided `rules` depend. #}
const listUnknownInputs = (rules, unknownNames) => unknownNames.filter((name) => rules.some((rule) => rule.inputs.includes(name)));

{# Return what blocks "start" (`pending`, `unrecognised`), and what goes on the checklist (`tests`, `missing`). #}
function listChecks(regimen, today, result, unknownNames, answers) {
  const requiredNames = listUnknownInputs(today.openRules.filter((rule) => rule.ask), unknownNames);
  requiredNames.push("xpert_rif", ...(regimen.hasChoice && result === "unknown" ? ["prior_flq", "flq_contact"] : []));
  const pending = unknownNames.filter((name) => requiredNames.includes(name));
  const tests = today.step.tests[today.drugs.join()].map((index) => SHARED[index]).filter(([, names]) => !names.length || overlaps(names, unknownNames));
  const listedNames = [...pending, ...tests.flatMap(([, names]) => names)];
  return {
    pending,
    tests,
    unrecognised: ["allergies", "medicines"].filter((name) => answers[`${name}/unrecognised`]?.index === YES),
    missing: listUnknownInputs(today.openRules, unknownNames).filter((name) => !listedNames.includes(name)),
  };
}

{# Return the plan of a patient who gets no regimen because of the safeguards, or null for any other. #}
function buildHeldPlan(status, unknownNames, answers) {
  const isUnconfirmed = status === "rr_tb_not_confirmed" || unknownNames.includes("xpert_rif");
  if (isUnconfirmed && lookUp(TABLES.clinical.childContact, answers)) return { status: "rr_tb_not_confirmed", action: "refer", isChildContact: true };
  return BLOCKING_STATUSES.includes(status) ? { status, action: status === "needs_review" ? "review" : "check_first" } : null;
}

function decideAction(today, needsExpert, preferredKey, hasOpenQuestions) {
  if (needsExpert || !preferredKey) return "refer";
  if (!today.step) return "change";
  if (today.concerns.length) return "review";
  return hasOpenQuestions || today.openness === "check_first" ? "check_first" : "start";
}

{# `screening` holds the safeguards' status and result, and the drug that the risk selects. #}
function buildPlan(screening, plannedKey, answers) {
  const { status, result } = screening;
  const eligibility = computeEligibility(answers);
  const byKey = mapValues(eligibility, (byStep) => byStep[result]);
  const preferredKey = Object.keys(byKey).find((key) => byKey[key].step) ?? "";
  const key = plannedKey || preferredKey || TABLES.clinical.longer;
  const unknownNames = Object.keys(INPUTS).filter((name) => lookUp(INPUTS[name].isUnknown, answers));
  const relevant = listUnknownInputs(byKey[key].openRules, unknownNames);
  const heldPlan = buildHeldPlan(status, unknownNames, answers);
  if (heldPlan) return { ...heldPlan, relevant };

  const regimen = REGIMENS[key];
  const isSuspected = status === "suspect_resistance";
  const choice = chooseDrug(screening, eligibility[TABLES.clinical.longer]);
  const today = selectToday(regimen, eligibility[key], screening, choice);
  const needsExpert = regimen.hasChoice && isSuspected;
  const hasStep = today.step && !needsExpert;
  const checks = hasStep ? listChecks(regimen, today, result, unknownNames, answers) : { pending: [], tests: [], unrecognised: [], missing: [] };
  const followUps = result === "unknown" ? [eligibility[key].susceptible, eligibility[key].resistant] : [];
  const offered = hasStep ? [...today.drugs, ...today.step.alsoOffers] : [];
  return {
    ...checks,
    status: today.step || isSuspected ? status : "not_eligible",
    action: decideAction(today, needsExpert, preferredKey, checks.pending.length || checks.unrecognised.length),
    followUps: [today, ...followUps].some(({ step }) => step) ? followUps : [],
    drugs: hasStep ? today.drugs : [],
    cautions: TABLES.clinical.cautions.filter((caution) => overlaps(caution.drugs, offered)),
    isPlanned: Boolean(plannedKey),
    key, regimen, preferredKey, byKey, today, choice, relevant, isSuspected,
  };
}

function formatPreferredRegimen({ key, preferredKey }) {
  return preferredKey === key ? "" : fillList(MESSAGES.preferred, [REGIMENS[preferredKey].name]);
}

function formatInstruction(eligibility) {
  if (!eligibility) return "";
  const { step, openness, modifications, concerns } = eligibility;
  if (!step) return MESSAGES.closed;
  return joinSentences(concerns.length && MESSAGES.concernPrecondition, openness === "check_first" && MESSAGES.precondition, step.text, getTexts(modifications), step.caveat);
}

function formatHeadline({ action, pending, unrecognised, regimen, today }) {
  const labels = getLabels([...pending, ...unrecognised]);
  if (action === "refer") return MESSAGES.refer;
  if (action === "change") return regimen.closedHeadline;
  if (action !== "check_first" || !labels.length) return SHARED[today.step.headlines[action]];
  if (labels.length === 1) return fillList(MESSAGES.checkOne, labels);
  return MESSAGES.checkMany.replace("%(first)s", labels[0]).replace("%(count)s", labels.length - 1);
}

{# Each describe function returns the values of some slots of pocket.html. #}
function describeAction(plan, screening, answers) {
  const { action, today, regimen } = plan;
  const urgentCautions = plan.cautions.filter(({ triggers }) => triggers.some((table) => lookUp(table, answers)));
  const otherKeys = Object.keys(REGIMENS).filter((key) => plan.byKey[key].step && key !== plan.key);
  return {
    tone: MESSAGES.tones[action],
    context: plan.isPlanned || plan.preferredKey ? regimen.contexts[Number(plan.isPlanned)] : MESSAGES.noneOpen,
    headline: joinSentences(plan.isSuspected && MESSAGES.suspicion, formatHeadline(plan)),
    note: joinSentences(
      getTexts(today.step ? today.concerns : today.exclusions),
      fillList(MESSAGES.pending, getLabels(plan.pending)),
      plan.unrecognised.map((name) => INPUTS[name].unrecognised),
      today.step && regimen.checkAlways,
      screening.note,
      screening.rifampicinNote,
      urgentCautions.map(({ text }) => text),
    ),
    alternatives: ["start", "check_first"].includes(action) ? formatPreferredRegimen(plan) : fillList(MESSAGES.alternatives, otherKeys.map((key) => REGIMENS[key].name), ", "),
    reminder: screening.result === "unknown" && joinSentences(plan.isSuspected && MESSAGES.urgent, MESSAGES.sendSample),
    today: formatInstruction(today),
    if_susceptible: formatInstruction(plan.followUps[0]),
    if_resistant: formatInstruction(plan.followUps[1]),
  };
}

function describeChoice({ choice, today, key }, screening) {
  if (screening.result !== "unknown") return {};
  const isRuledOut = choice.exclusions.length > 0 && today.step;
  return {
    choice: choice.drug,
    choiceTone: key === TABLES.clinical.longer ? choice.drug.toLowerCase() : "",
    choiceContext: MESSAGES.choiceContexts[Number(key === TABLES.clinical.longer)],
    choiceHeadline: MESSAGES.choices[choice.drug] ?? (screening.hasRisk ? MESSAGES.noChoice : MESSAGES.statuses[screening.status]),
    choiceNote: joinSentences(isRuledOut && [MESSAGES.choiceRuledOut, ...getTexts(choice.exclusions)], screening.riskNote, choice.drug && screening.overrideNote),
  };
}

{# A row of `prescription` is [drug, duration, dose, tablets, alternatives]. #}
function describePrescription({ drugs, regimen, action, cautions }, answers) {
  const doses = drugs.map((drug) => regimen.doses[drug]);
  const sources = new Set(doses.map(({ source }) => SHARED[source]).filter(Boolean));
  return {
    drugs: drugs.join(";"),
    isProvisional: action !== "start",
    prescription: doses.map(({ cells, table }) => [...cells, ...lookUp(SHARED[table], answers)].map((index) => SHARED[index])),
    doseNotes: joinSentences(getTexts(TABLES.clinical.doseNotes.filter((rule) => lookUp(rule.table, answers)))),
    doseSources: joinSentences(fillList(MESSAGES.source, [...sources]), doses.some(({ isUnchecked }) => isUnchecked) && MESSAGES.unchecked),
    cautions: cautions.map(({ text }) => text),
  };
}

function describeChecklist({ missing, tests }) {
  const findings = fillList(MESSAGES.missingFindings, getLabels(missing.filter((name) => !INPUTS[name].isResult)));
  const results = fillList(MESSAGES.missingResults, getLabels(missing.filter((name) => INPUTS[name].isResult)));
  return { checklist: [findings, ...tests.map(([text]) => text), results].filter(Boolean) };
}

function describeRegimens({ byKey }) {
  const slots = { hasRegimens: true };
  for (const [key, { step, openness, exclusions, concerns, modifications }] of Object.entries(byKey)) {
    const { checkAlways, remark } = REGIMENS[key];
    slots[`status-${key}`] = openness;
    slots[`label-${key}`] = MESSAGES.eligibility[openness];
    slots[`detail-${key}`] = step ? joinSentences(getTexts([...concerns, ...modifications]), checkAlways, remark) : joinSentences(getTexts(exclusions));
  }
  return slots;
}

function describePlan(plan, screening, answers) {
  const { status, action } = plan;
  const slots = { status, action, tone: "stop" };
  if (plan.isChildContact) return { ...slots, context: MESSAGES.childContext, headline: MESSAGES.refer, note: joinSentences(MESSAGES.childNote, screening.note, screening.riskNote) };
  if (!plan.today) return { ...slots, context: MESSAGES.noRecommendation, headline: MESSAGES.statuses[status], note: joinSentences(screening.rifampicinNote, screening.note) };
  return {
    ...slots,
    ...describeAction(plan, screening, answers),
    ...describeChoice(plan, screening),
    ...describePrescription(plan, answers),
    ...describeChecklist(plan),
    ...describeRegimens(plan),
  };
}
