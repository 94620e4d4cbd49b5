version: 1
name: brevity
question: Is the answer brief?
checks:
  - Does it give the number and no more?
pass_if: It adds nothing.
