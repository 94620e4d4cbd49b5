version: 1
name: helpfulness
question: Could the person who wrote the prompt use the output as it stands?
checks:
  - What does the prompt ask for? List each request, and each constraint on format, length or content.
  - Which requests does the output fulfil, and which constraints does it break?
  - Does it hold an error of fact, logic or code that would mislead that person?
  - If it declines or asks a question, did the prompt leave it no better choice?
pass_if: Every request is fulfilled, no constraint is broken, and no error would mislead. A refusal
  or a question passes only if it was needed.
scale:
  lowest: The main request is not fulfilled, or the output would mislead.
  middle: The main request is fulfilled, and another is missed or a constraint is broken.
  highest: Every request is fulfilled within every constraint, with no error.
prefer: The output with no misleading error; then the one that fulfils more requests within the
  constraints. Content that was not asked for earns nothing. If these are equal, it is a tie.
