"""The pages' longer texts, in Markdown. Each passage has one translatable message per paragraph."""

from tbmodel.language import N_

MARKDOWN_TEXTS: dict[str, tuple[str, ...]] = {
    "start": (
        N_(
            "A patient has **rifampicin-resistant TB (RR-TB)**, and treatment must start before the **fluoroquinolone "
            "(FLQ)** result is back. In a longer regimen, should the FLQ stay, or give way to **delamanid (DLM)**?"
        ),
    ),
    "start_risk": (
        N_("**1. Estimate the risk**"),
        N_("Where the patient is, and a few answers about them, give the risk that the FLQ will not work."),
    ),
    "start_trade_off": (
        N_("**2. Set the trade-off, λ**"),
        N_(
            "DLM rescues a resistant patient and is needless for the rest. λ is how many needless courses a programme "
            "accepts for one more effective regimen."
        ),
    ),
    "start_choice": (
        N_("**3. Read the choice**"),
        N_(
            "DLM is advised once the risk reaches 1 in (1 + λ). At λ = 2, that is 1 in 3. Always send a sample for an "
            "FLQ test."
        ),
    ),
    "reader_study": (
        N_(
            "You will see chest X-rays one at a time. On half of them a model offers its view and a heat map; it can "
            "be wrong. Decide whether each patient has TB. An answer is saved as you give it and cannot be changed. "
            "Stop whenever you like, and go on later with the same code."
        ),
    ),
}
