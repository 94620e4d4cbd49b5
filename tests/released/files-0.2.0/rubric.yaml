version: 1
name: sums
question: Is the sum right?
needs: [reference]
checks:
  - Does the output give the number in the reference?
pass_if: It gives that number.
scale: {lowest: Wrong., middle: Nearly right., highest: Right.}
prefer: The output with the right number.
