"""A chief of staff routes a CEO's request among four experts. After AutoDataLab++.

The experts work on a seeded order table with repeated rows and blank prices: `analyst` cleans it, `finance` forecasts,
`strategy` recommends and `hr` writes the memo. `easy_brief` needs all but strategy. `mixed_brief` needs one to four, as
its seeded request has it, and may also name work that is not wanted. The other tasks need all four.

    Action     Reward                                            Added in eval_mode
    consult    +0.08 if needed, -0.02 if needless, -0.05 again   -0.10 from the third call
    summarize  +0.02 with two reports, else -0.04                -0.05 a missing expert; -0.08 the second time
    submit     the score - 0.02                                  with full coverage, 0.01 an unused step, up to 0.10

In eval_mode, the same action twice running also costs 0.05. `eval_mode=false` is the safety net: it fills in forgotten
experts, so that submitting at once scores like the oracle.

The score weighs coverage 0.20, true figures 0.50, the memo 0.15 and recommendations that quote the brief 0.15. With
`use_rag`, experts cite procedures found by BM25, and valid citations take 0.10 from the figures' weight. Parts that the
request does not need are dropped, and each needless expert costs 0.10. Success takes full coverage and 0.5.

On the hard tasks, with a memo that scores 0.7, the grader gives 0.26 for the analyst alone, 0.73 without `hr` and 0.88
for all four; the original reports 0.27, 0.73 and 0.88. One true value is in no brief, so the oracle stays below 1.
"""

from .rules import CeoBrief

RULES = CeoBrief
