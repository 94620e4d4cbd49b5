version: 1
name: correctness
needs: [reference]
question: Does the output give the same answer to the prompt as the reference?
checks:
  - What final answer does the output commit to? Offering several, or none, is not committing.
  - Does that answer mean the same as the reference, or as any one entry if the reference is a list?
    Wording, order, units and formatting may differ.
  - Does the output cover every part that the prompt asks for?
  - Does anything else in the output contradict the reference?
pass_if: The output commits to an answer that matches the reference, covers every part asked for,
  and contradicts the reference nowhere.
scale:
  lowest: The answer is wrong or missing.
  middle: Some parts match the reference, and others are wrong or missing.
  highest: Every part matches the reference, and nothing contradicts it.
prefer: The output with more parts that match the reference and fewer that contradict it. If both
  match, or both are wrong, it is a tie.
