version: 1
name: groundedness
question: Is every factual claim in the output supported by the source material? The source is the
  context if there is one, and otherwise what the prompt and any tool results provide.
checks:
  - Which factual claims does the output make? Include names, numbers, dates and quotations.
  - For each claim, which passage of the source states it or directly implies it? Your own knowledge
    is not support.
  - Does any claim contradict the source, or state it more strongly than the source does?
  - Does each citation point to a passage that says what it is cited for?
pass_if: Every claim has support in the source and none contradicts it. Saying that the source lacks
  the answer passes if that is true.
scale:
  lowest: The main claim is unsupported or contradicts the source.
  middle: The main claim is supported, and some details are not.
  highest: Every claim is supported.
prefer: The output with no contradiction of the source; then the one with fewer unsupported claims.
  If these are equal, it is a tie.
