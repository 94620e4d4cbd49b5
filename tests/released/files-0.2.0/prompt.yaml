- role: system
  content: You check sums. End with a result, OK or WRONG.
- role: user
  content: "Question: {prompt} The answer given: {output}"
