version: 1
event: A sum is wrong.
baseline: old
candidate: new
confidence: 90%
planned: {tasks: 16, runs: 1, labels: 16}
inventory: inventory.csv
rules:
  gap: {margin: 10%}
  critical_tasks: [t01]
  guardrails:
    cost: {worse: higher, margin: 10%, min: 0, max: 2}
  segments: {by: language, margin: 20%}
  failure_bound: 50%
  judge: {status: trusted, min_agreement: 60%, min_kappa: 0.2, min_s: 60%, max_f: 50%, min_labels: 10}
